//! LSP frames: headers, a blank line, and a body of `Content-Length` bytes.

use std::num::IntErrorKind;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// A frame is held in memory whole. Console text takes about four bytes for each of its own.
const MAX_FRAME_BYTES: usize = 256 << 20;
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// The next frame's body. `None` at the end of the stream, or for a frame that is too large to hold.
///
/// It skips all but `Content-Length` and the blank line after it, and so finds the next frame after garbage.
pub async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let mut line = Vec::new();
        if stream.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).await.ok()? == 0 {
            return None;
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if let Some((_, length)) = line.rsplit_once("content-length:") {
            match length.trim().parse() {
                Ok(length @ ..=MAX_FRAME_BYTES) => body = vec![0; length],
                Err(error) if *error.kind() != IntErrorKind::PosOverflow => {}
                _ => return None,
            }
        } else if line.trim().is_empty() && !body.is_empty() {
            stream.read_exact(&mut body).await.ok()?;
            return Some(body);
        }
    }
}

pub fn encode(body: &str) -> String {
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first body that is found when a good frame follows `bytes`.
    async fn first_body_after(bytes: &[u8]) -> Option<Vec<u8>> {
        read(&mut [bytes, encode("{}").as_bytes()].concat().as_slice()).await
    }

    #[tokio::test]
    async fn the_next_frame_is_found_after_garbage() {
        assert_eq!(first_body_after(b"\xff\r\n\r\nContent-Length: x\r\n\r\n{\"half").await.unwrap(), b"{}");
    }

    #[tokio::test]
    async fn a_large_frame_is_read_whole() {
        let body = " ".repeat(5 << 20);
        assert_eq!(first_body_after(encode(&body).as_bytes()).await.unwrap().len(), body.len());
    }

    #[tokio::test]
    async fn a_length_beyond_the_limit_ends_the_stream() {
        for length in [(MAX_FRAME_BYTES + 1).to_string(), "9".repeat(23)] {
            assert_eq!(first_body_after(format!("Content-Length: {length}\r\n").as_bytes()).await, None);
        }
    }
}
