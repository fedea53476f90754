//! Parameters that are texture or surface objects. nvcc lowers both to integers, so only the
//! preprocessed source shows them, and only where it uses CUDA's own typedefs.

use std::collections::HashMap;

use cudakit_core::interface::Handle;

use crate::frontend::cuda::{
    bodies::MARKERS,
    identifiers::{last_word, words},
};

/// By the kernel's own name, and the parameter's.
pub(super) type Handles<'a> = HashMap<(&'a str, &'a str), Handle>;

/// The handles among the parameters of the kernels in the preprocessed `source`.
pub(super) fn find(source: &str) -> Handles<'_> {
    let declared = |(at, found): (usize, &str)| {
        let (before, after) = source.split_at(at + found.len());
        let handle = match last_word(before) {
            "cudaTextureObject" | "CUtexObject" => Handle::Texture,
            "cudaSurfaceObject" | "CUsurfObject" => Handle::Surface,
            _ => return None,
        };
        let name = words(after.trim_start_matches("_t")).find(|it| *it != "const")?;
        let statement = before.rsplit([';', '{', '}']).next()?;
        let mut depth = 0;
        let open = statement.rfind(|it| {
            depth += i32::from(it == ')') - i32::from(it == '(');
            depth < 0
        })?;
        let kernel = last_word(&statement[..open]);
        MARKERS
            .iter()
            .any(|it| statement.contains(it))
            .then_some(((kernel, name), handle))
    };
    source
        .match_indices("Object")
        .filter_map(declared)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parameters_of_kernels_count() {
        let source = "typedef unsigned long long cudaTextureObject_t;
            __attribute__((device)) float helper(cudaTextureObject_t a) {}
            __attribute__((global)) void k(int (*f)(int), cudaTextureObject_t const a,
                CUsurfObject b, MyObject c) { cudaTextureObject_t d; }";
        let expected = [(("k", "a"), Handle::Texture), (("k", "b"), Handle::Surface)];
        assert_eq!(find(source), expected.into());
    }
}
