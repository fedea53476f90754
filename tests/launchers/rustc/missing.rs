// Calls of launchers that were not generated.

mod kernels {
    renamed::cudakit::include_kernels!();
}

fn calls(naming: kernels::Naming) {
    naming.of_another_architecture();
    naming.overloaded();
}
