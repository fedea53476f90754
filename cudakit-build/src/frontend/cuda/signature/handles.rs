//! Parameters that are texture or surface objects. nvcc lowers both to integers, so only the
//! preprocessed source shows them, and only where it uses CUDA's own typedefs.

use std::collections::HashMap;

use cudakit_core::interface::Handle;

use crate::frontend::cuda::bodies::MARKERS;

/// By the kernel's own name, and the parameter's.
pub(super) type Handles<'a> = HashMap<(&'a str, &'a str), Handle>;

pub(super) fn is_mark(it: char) -> bool {
    !it.is_alphanumeric() && it != '_'
}

pub(super) fn find(source: &str) -> Handles<'_> {
    let declared = |(at, found): (usize, &str)| {
        let (before, after) = source.split_at(at + found.len());
        let (ty, after) = (
            before.rsplit(is_mark).next()?,
            after.trim_start_matches("_t"),
        );
        let handle = match ty {
            "cudaTextureObject" | "CUtexObject" => Handle::Texture,
            "cudaSurfaceObject" | "CUsurfObject" => Handle::Surface,
            _ => return None,
        };
        let mut words = after.split(is_mark).filter(|it| !it.is_empty());
        let name = words.find(|it| *it != "const")?;
        let statement = before.rsplit([';', '{', '}']).next()?;
        let mut depth = 0;
        let open = statement.rfind(|it| {
            depth += i32::from(it == ')') - i32::from(it == '(');
            depth < 0
        })?;
        let kernel = statement[..open].trim_end().rsplit(is_mark).next()?;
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
