//! A file's text in blocks of whole lines, so that its length costs no memory.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::lines::{Line, Lines, last_line_end};
use super::source::{Source, failure, refusal};
use crate::error::Result;

/// Bytes that are read at a time. A thread parses one block, which should stay in its cache.
const BLOCK: usize = 256 << 10;
/// In bytes.
pub(super) const LONGEST_LINE: usize = 16 << 20;

/// The bytes since the last number, so that a stream without any is refused too.
#[derive(Default)]
pub(super) struct Idle(usize);

impl Idle {
    pub(super) fn count(&mut self, path: &Path, bytes: usize, has_numbers: bool) -> Result<()> {
        self.0 = if has_numbers { 0 } else { self.0 + bytes };
        if self.0 > 4 * LONGEST_LINE {
            Err(refusal(path, format!("{} bytes in a row hold no number", self.0)))
        } else {
            Ok(())
        }
    }
}

pub(super) struct Text<'a> {
    pub(super) path: &'a Path,
    source: Box<dyn Read + Send + 'a>,
    /// Read, but not yet handed out.
    pending: Vec<u8>,
    /// The lines that `visit` has passed.
    pub(super) lines_seen: usize,
    longest_line: usize,
    /// A bound on its characters, unless it comes through a pipe.
    pub(super) most_characters: Option<u64>,
}

impl<'a> Text<'a> {
    pub(super) fn new(Source { path, bytes, most_bytes, .. }: Source<'a>, longest_line: usize) -> Self {
        let source =
            Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        Self { path, source, pending: Vec::new(), lines_seen: 0, longest_line, most_characters: most_bytes }
    }

    /// Replaces `block` with the next lines. It is left empty at the end of the file.
    pub(super) fn next_block(&mut self, block: &mut Vec<u8>) -> Result<()> {
        block.clear();
        block.append(&mut self.pending);
        let (path, mut searched) = (self.path, 0);
        let failed = failure(path);
        // A line starts the block, and no read has found its end.
        while searched <= self.longest_line {
            block.try_reserve(BLOCK).map_err(|error| failed(error.into()))?;
            if self.source.by_ref().take(BLOCK as u64).read_to_end(block).map_err(failed)? == 0 {
                return Ok(());
            }
            if let Some(end) = last_line_end(&block[searched..]) {
                self.pending.extend(block.drain(searched + end..));
                return Ok(());
            }
            // The last byte may be a CR, whose meaning depends on the next.
            searched = block.len() - 1;
        }
        Err(refusal(path, format!("a line is longer than {} bytes; is this a text file?", self.longest_line)))
    }

    /// Passes on the next lines that are not blank, until `each` finds something or the file ends.
    pub(super) fn visit<R>(&mut self, mut each: impl FnMut(Line) -> Result<Option<R>>) -> Result<Option<R>> {
        let (mut block, mut idle) = (Vec::new(), Idle::default());
        loop {
            self.next_block(&mut block)?;
            if block.is_empty() {
                return Ok(None);
            }
            let text = decode(&block);
            let is_numeric = |line: Line| line.has_data() && line.text.contains(|c: char| c.is_ascii_digit());
            idle.count(self.path, block.len(), Lines::new(self.path, &text, 0).any(is_numeric))?;
            let mut lines = Lines::new(self.path, &text, self.lines_seen);
            let found = lines.find_map(|line| each(line).transpose()).transpose()?;
            self.lines_seen = lines.seen();
            if found.is_some() {
                self.pending.splice(..0, lines.rest().bytes());
                return Ok(found);
            }
        }
    }
}

pub(super) fn decode(block: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(block).0
}
