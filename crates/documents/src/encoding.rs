//! Text as editors save it: UTF-8, or UTF-16 with a byte order mark, as PowerShell writes.

use encoding_rs::{UTF_8, UTF_16BE};

/// A file's encoding, as its byte order mark gives it. Without a mark it is UTF-8.
#[derive(Debug, Clone, Copy, Default)]
pub struct Encoding(Option<&'static encoding_rs::Encoding>);

impl Encoding {
    /// Decodes `bytes` into their text and encoding. Returns `None` if they are not text.
    pub fn decode(bytes: &[u8]) -> Option<(String, Self)> {
        let marked = encoding_rs::Encoding::for_bom(bytes);
        let (encoding, mark) = marked.unwrap_or((UTF_8, 0));
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?;
        (!text.contains('\0')).then(|| (text.into_owned(), Self(marked.map(|_| encoding))))
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        match self.0 {
            None => text.into(),
            Some(encoding) if encoding == UTF_8 => marked.into(),
            Some(encoding) if encoding == UTF_16BE => {
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            Some(_) => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        }
    }
}

/// Decodes `bytes`, and replaces those that are not text with U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}
