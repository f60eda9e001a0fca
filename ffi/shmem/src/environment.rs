//! The standard `SHMEM_*` variables.

const DEFAULT_HEAP: usize = 256 << 20;

pub struct Environment {
    pub heap_size: usize,
    pub shows_version: bool,
    pub shows_info: bool,
    pub is_debugging: bool,
}

/// With the name under which it was found, since the prefix `SMA_` counts too.
fn variable(suffix: &str) -> Option<(String, String)> {
    ["SHMEM_", "SMA_"].into_iter().find_map(|prefix| {
        let name = format!("{prefix}{suffix}");
        std::env::var_os(&name).map(|value| (name, value.to_string_lossy().into_owned()))
    })
}

impl Environment {
    pub fn read() -> Result<Self, String> {
        let heap_size = match variable("SYMMETRIC_SIZE").filter(|(_, text)| !text.trim().is_empty())
        {
            Some((name, text)) => size(&text).ok_or_else(|| {
                format!("{name}: expected a size such as 512M, 2g or 1.5G, got {text:?}")
            })?,
            None => DEFAULT_HEAP,
        };
        let [shows_version, shows_info, is_debugging] =
            ["VERSION", "INFO", "DEBUG"].map(|suffix| variable(suffix).is_some());
        Ok(Self { heap_size, shows_version, shows_info, is_debugging })
    }

    pub fn greeting(&self) -> String {
        let mut text = String::new();
        if self.shows_version || self.shows_info {
            text += concat!("tagwire ", env!("CARGO_PKG_VERSION"), ", OpenSHMEM 1.5\n");
        }
        if self.shows_info {
            text += &format!(
                "SHMEM_SYMMETRIC_SIZE  the bytes of each PE's symmetric heap, such as 512M (now {})\n\
                 SHMEM_VERSION         print the version at start-up\n\
                 SHMEM_INFO            print this text at start-up\n\
                 SHMEM_DEBUG           say how memory is reached, and why an allocation or a creation fails\n\
                 TAGWIRE_*             the engine's settings: see `tagwire info`\n",
                self.heap_size
            );
        }
        text
    }
}

/// As the specification has it: rounded up, and whatever follows the multiplier is ignored.
fn size(text: &str) -> Option<usize> {
    let text = text.trim().to_ascii_lowercase();
    let (number, shift) = match text.find(['k', 'm', 'g', 't']) {
        Some(end) => (&text[..end], 10 * (1 + "kmgt".find(&text[end..=end])?)),
        None => (text.trim_end_matches('b'), 0),
    };
    let bytes = (number.trim().parse::<f64>().ok()? * (1u64 << shift) as f64).ceil();
    (0.0..isize::MAX as f64).contains(&bytes).then_some(bytes as usize)
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [
            ("512M", 512 << 20),
            ("2g", 2 << 30),
            ("1.5G", 3 << 29),
            ("3.1M", 3_250_586),
            (".5m", 1 << 19),
            ("20kk", 20 << 10),
            (" 4 KiB\r\n", 4096),
            ("4096B", 4096),
            ("1e6", 1_000_000),
            ("0", 0),
        ] {
            assert_eq!(size(text), Some(bytes), "{text}");
        }
        for text in ["M", "-1G", "12x", "1,5G", "nan", "inf", "1e30t"] {
            assert_eq!(size(text), None, "{text}");
        }
    }
}
