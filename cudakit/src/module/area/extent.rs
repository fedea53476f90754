//! Checks that an image from disk ends where the driver will think it does.
//!
//! The driver is given no length. It goes by an ELF file's own tables, or reads PTX up to a NUL.

/// Whether `image` is a 64-bit little-endian ELF file that holds all its sections and segments.
pub(super) fn is_whole_cubin(image: &[u8]) -> bool {
    image.starts_with(b"\x7fELF\x02\x01") && Elf(image).check().is_some()
}

/// Whether the driver will take `image` for text, and read all of it.
pub(super) fn is_ptx_text(image: &[u8]) -> bool {
    // Each binary format has a byte that is not text in its first four.
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    image.get(..4).is_some_and(|it| it.iter().all(is_text)) && !image.contains(&0)
}

#[derive(Clone, Copy)]
struct Elf<'a>(&'a [u8]);

impl<'a> Elf<'a> {
    const SECTION_HEADER: u64 = 64;
    const PROGRAM_HEADER: u64 = 56;
    const NO_BITS: u64 = 8;
    /// NVIDIA's own section types. Those for device memory have a size and no bytes.
    const PROCESSOR_TYPES: u64 = 0x7000_0000;

    fn check(self) -> Option<()> {
        let sections = self.number(0x28, 8)?;
        let count = match self.number(0x3c, 2)? {
            // Too many for the header: the first section's size is their number.
            0 => self.part(sections, Self::SECTION_HEADER)?.number(0x20, 8)?,
            count => count,
        };
        for section in self.table(sections, count, self.number(0x3a, 2)?, Self::SECTION_HEADER)? {
            let kind = section.number(4, 4)?;
            let has_bytes = !matches!(kind, 0 | Self::NO_BITS | Self::PROCESSOR_TYPES..);
            let size = if has_bytes {
                section.number(0x20, 8)?
            } else {
                0
            };
            self.part(section.number(0x18, 8)?, size)?;
        }
        let (segments, count) = (self.number(0x20, 8)?, self.number(0x38, 2)?);
        for segment in self.table(segments, count, self.number(0x36, 2)?, Self::PROGRAM_HEADER)? {
            self.part(segment.number(8, 8)?, segment.number(0x20, 8)?)?;
        }
        Some(())
    }

    /// The `count` entries at `offset`, which say that they have `stride` bytes each.
    fn table(
        self,
        offset: u64,
        count: u64,
        stride: u64,
        entry: u64,
    ) -> Option<impl Iterator<Item = Elf<'a>>> {
        let table = self.part(offset, count.checked_mul(entry)?)?;
        (count == 0 || stride == entry).then(|| table.0.chunks_exact(entry as usize).map(Elf))
    }

    fn part(self, offset: u64, size: u64) -> Option<Self> {
        let rest = self.0.get(usize::try_from(offset).ok()?..)?;
        rest.get(..usize::try_from(size).ok()?).map(Elf)
    }

    fn number(self, offset: u64, size: u64) -> Option<u64> {
        let bytes = self.part(offset, size)?.0.iter().rev();
        Some(bytes.fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A header, eight bytes of code, and one section header.
    fn cubin() -> Vec<u8> {
        let mut image = vec![0; 64 + 8 + 64];
        image[..6].copy_from_slice(b"\x7fELF\x02\x01");
        let header = [(0x28, 72), (0x3a, 64), (0x3c, 1)];
        let section = [(72 + 4, 1), (72 + 0x18, 64), (72 + 0x20, 8)];
        for (at, value) in header.into_iter().chain(section) {
            image[at] = value;
        }
        image
    }

    #[test]
    fn a_cubin_cut_short_anywhere_is_not_whole() {
        let image = cubin();
        assert!(is_whole_cubin(&image));
        assert!((0..image.len()).all(|len| !is_whole_cubin(&image[..len])));
    }

    #[test]
    fn a_table_or_a_section_that_leaves_the_file_is_refused() {
        for at in [0x2f, 0x38, 0x3a, 0x3d, 72 + 0x19, 72 + 0x27] {
            let mut image = cubin();
            image[at] = 0xff;
            assert!(!is_whole_cubin(&image), "{at:#x}");
        }
    }

    #[test]
    fn a_binary_is_not_taken_for_ptx() {
        assert!(is_ptx_text("//\n// é\n.version 7.0".as_bytes()));
        for image in [&b"\x7fELF"[..], b"\x50\xed\x55\xba", b"// a\0b", b""] {
            assert!(!is_ptx_text(image));
        }
    }
}
