//! Reads what `ptxas -v` reports.

use std::collections::BTreeMap;

use cudakit_core::bundle::Usage;

/// Splits ptxas's messages into each kernel's resources and the warnings.
pub(crate) fn split(messages: &str) -> (BTreeMap<String, Usage>, String) {
    let (mut kernels, mut warnings) = (BTreeMap::<String, Usage>::new(), String::new());
    // Functions that were not inlined get properties too, so the two names can differ.
    let (mut entry, mut function) = ("", "");
    for line in messages.lines() {
        let info = line
            .strip_prefix("ptxas info")
            .and_then(|it| it.split_once(": "))
            .map(|it| it.1);
        if let Some(rest) = info.and_then(|it| it.strip_prefix("Compiling entry function '")) {
            entry = rest.split('\'').next().unwrap_or(rest);
            kernels.entry(entry.into()).or_default();
        } else if let Some(name) = info.and_then(|it| it.strip_prefix("Function properties for ")) {
            function = name.trim();
        } else if let Some(figures) = info.and_then(|it| it.strip_prefix("Used ")) {
            kernels
                .get_mut(entry)
                .into_iter()
                .for_each(|usage| read_figures(figures, usage));
        } else if line.contains(" bytes stack frame") {
            let figures = line.rsplit([':', '.']).next().unwrap_or(line);
            kernels
                .get_mut(function)
                .into_iter()
                .for_each(|usage| read_figures(figures, usage));
        } else if info.is_none_or(|it| it.starts_with("(C")) {
            // Notes with a code, such as that wgmma was serialised, are warnings in all but name.
            warnings.extend([line, "\n"]);
        }
    }
    (kernels, warnings)
}

/// Reads a list such as `26 registers, used 1 barriers, 1024 bytes smem`.
fn read_figures(list: &str, usage: &mut Usage) {
    for (number, unit) in list
        .split(',')
        .filter_map(|item| item.trim().split_once(' '))
    {
        let field = match unit {
            "registers" => &mut usage.registers,
            "bytes smem" => &mut usage.shared,
            "bytes stack frame" => &mut usage.stack,
            "bytes spill stores" => &mut usage.spill_stores,
            "bytes spill loads" => &mut usage.spill_loads,
            _ => continue,
        };
        *field = number.parse().unwrap_or_default();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kernel_gets_its_own_figures_and_not_its_callees() {
        let (kernels, warnings) = super::split(
            "ptxas warning : Value of maxrregcount is too low
ptxas info    : 296 bytes gmem
ptxas info    : Compiling entry function 'b' for 'sm_80'
ptxas info    : Function properties for b
    16 bytes stack frame, 8 bytes spill stores, 4 bytes spill loads
ptxas info    : Used 26 registers, used 1 barriers, 1024 bytes smem, 360 bytes cmem[0]
ptxas info    : Compile time = 21.896 ms
ptxas info    : Function properties for helper
    99 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Compiling entry function 'a' for 'sm_80'
ptxas info    : Used 4 registers
",
        );
        let found: Vec<_> = kernels
            .iter()
            .map(|(name, usage)| format!("{name}: {usage}"))
            .collect();
        assert_eq!(
            found,
            [
                "a: registers=4",
                "b: registers=26 shared=1024 stack=16 spill-stores=8 spill-loads=4"
            ]
        );
        assert_eq!(
            warnings,
            "ptxas warning : Value of maxrregcount is too low\n"
        );
    }
}
