//! LSP frames, decoded from bytes that are cut anywhere, in bounded memory.

use std::mem;

use memchr::{memchr, memmem};

/// A longer message is skipped, unless it is console text, which is decoded as it comes.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// No JVM array is longer, so a larger `Content-Length` did not come from sbt.
const MAX_FRAME_BYTES: usize = i32::MAX as usize;
/// How much of a large frame is read before deciding what to do with it.
const HEAD_BYTES: usize = 16 << 10;
const MAX_HEADER_BYTES: usize = 1024;

#[derive(Default)]
pub struct Decoder {
    state: State,
    /// The header line or the body so far.
    buffer: Vec<u8>,
    /// Of the current body.
    remaining: usize,
}

#[derive(Debug, PartialEq)]
pub enum Frame {
    Json(Vec<u8>),
    /// Part of a console message that is too large to hold.
    Console(Stream, Vec<u8>),
    /// The start of a message that was skipped.
    Oversized(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

#[derive(Debug, thiserror::Error)]
#[error("the server announced a frame larger than 2 GiB")]
pub struct FrameTooLarge;

#[derive(Default)]
enum State {
    #[default]
    Headers,
    Head,
    Body,
    Console(Stream, SignedBytes),
    Skipping,
}

pub fn encode(body: &[u8]) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

impl Decoder {
    pub fn feed(&mut self, mut input: &[u8], frames: &mut Vec<Frame>) -> Result<(), FrameTooLarge> {
        while !input.is_empty() {
            let used = match self.state {
                State::Headers => self.read_header(input)?,
                _ => self.read_body(input, frames),
            };
            input = &input[used..];
        }
        Ok(())
    }

    /// Skips all but `Content-Length` and the blank line after it, and so finds the next frame after garbage.
    fn read_header(&mut self, input: &[u8]) -> Result<usize, FrameTooLarge> {
        let end = memchr(b'\n', input);
        self.buffer.extend(&input[..end.unwrap_or(input.len())]);
        self.buffer.drain(..self.buffer.len().saturating_sub(MAX_HEADER_BYTES));
        let Some(end) = end else { return Ok(input.len()) };
        let line = String::from_utf8_lossy(&mem::take(&mut self.buffer)).to_ascii_lowercase();
        let length = line.rsplit_once("content-length:").map(|(_, length)| length.trim());
        if let Some(digits) = length.filter(|text| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())) {
            self.remaining = digits.parse().ok().filter(|length| *length <= MAX_FRAME_BYTES).ok_or(FrameTooLarge)?;
        } else if line.trim().is_empty() && self.remaining > 0 {
            self.state = State::Head;
        }
        Ok(end + 1)
    }

    fn read_body(&mut self, input: &[u8], frames: &mut Vec<Frame>) -> usize {
        let room = if matches!(self.state, State::Head) { HEAD_BYTES - self.buffer.len() } else { usize::MAX };
        let input = &input[..input.len().min(self.remaining).min(room)];
        self.remaining -= input.len();
        match &mut self.state {
            State::Console(stream, numbers) => frames.push(Frame::Console(*stream, numbers.decode(input))),
            State::Skipping => {}
            _ => self.buffer.extend(input),
        }
        if self.remaining == 0 {
            if matches!(mem::take(&mut self.state), State::Head | State::Body) {
                frames.push(Frame::Json(mem::take(&mut self.buffer)));
            }
        } else if matches!(self.state, State::Head) && self.buffer.len() == HEAD_BYTES {
            self.state = self.classify_large_frame(frames);
        }
        input.len()
    }

    fn classify_large_frame(&mut self, frames: &mut Vec<Frame>) -> State {
        if let Some(array) = memchr(b'[', &self.buffer) {
            let names = |method: &str| memmem::find(&self.buffer[..array], method.as_bytes()).is_some();
            let methods = [("\"sbt/systemOut\"", Stream::Out), ("\"sbt/systemErr\"", Stream::Err)];
            if let Some((_, stream)) = methods.into_iter().find(|(method, _)| names(method)) {
                let mut numbers = SignedBytes::default();
                frames.push(Frame::Console(stream, numbers.decode(&mem::take(&mut self.buffer)[array..])));
                return State::Console(stream, numbers);
            }
        }
        if HEAD_BYTES + self.remaining <= MAX_MESSAGE_BYTES {
            return State::Body;
        }
        frames.push(Frame::Oversized(String::from_utf8_lossy(&mem::take(&mut self.buffer)).into_owned()));
        State::Skipping
    }
}

/// Reads a JSON array of signed bytes in parts.
#[derive(Default)]
struct SignedBytes {
    magnitude: Option<u8>,
    negative: bool,
    closed: bool,
}

impl SignedBytes {
    fn decode(&mut self, text: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(text.len() / 3);
        for &character in text {
            match character {
                _ if self.closed => break,
                b'-' => self.negative = true,
                b'0'..=b'9' => {
                    self.magnitude = Some(self.magnitude.unwrap_or(0).wrapping_mul(10).wrapping_add(character - b'0'));
                }
                _ => {
                    let negative = mem::take(&mut self.negative);
                    bytes
                        .extend(self.magnitude.take().map(|value| if negative { value.wrapping_neg() } else { value }));
                    self.closed = character == b']';
                }
            }
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> Result<Vec<Frame>, FrameTooLarge> {
        let mut frames = Vec::new();
        Decoder::default().feed(bytes, &mut frames).map(|()| frames)
    }

    #[test]
    fn the_next_frame_is_found_after_garbage() {
        let bytes = [b"\xff\r\n\r\nContent-Length: x\r\n\r\n{\"half".as_slice(), &encode(b"{}")].concat();
        assert_eq!(decode(&bytes).unwrap(), [Frame::Json(b"{}".to_vec())]);
    }

    #[test]
    fn an_oversized_message_is_skipped() {
        let frames = decode(&[encode(&vec![b' '; MAX_MESSAGE_BYTES + 1]), encode(b"{}")].concat()).unwrap();
        assert!(matches!(frames[..], [Frame::Oversized(_), Frame::Json(_)]));
    }

    #[test]
    fn an_impossible_length_is_refused_at_once() {
        assert!(decode(b"Content-Length: 99999999999999999999999\r\n").is_err());
    }
}
