//! The numbers and marks of a Gmsh file, one at a time, from text or binary.

use std::fmt::Display;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::backend::require_host_memory;
use crate::error::{Error, Result, check_index};
use crate::io::lines::{Line, number, quote};
use crate::io::source::{Source, failure, refusal};
use crate::io::text::decode;

/// In bytes, of a number or a name.
const LONGEST_WORD: usize = 1024;
/// The most blanks in a row, so that an endless stream of them is refused too.
const LONGEST_GAP: usize = 16 << 20;

pub(super) struct Fields<'a> {
    path: &'a Path,
    bytes: BufReader<Box<dyn Read + 'a>>,
    most_bytes: Option<u64>,
    /// The last word.
    word: Vec<u8>,
    line: usize,
    /// The byte before the next, since CR and LF end a line alone or together.
    last: u8,
    binary: Option<Binary>,
    /// The section that is being read.
    section: String,
}

#[derive(Clone, Copy)]
struct Binary {
    big_endian: bool,
    /// The bytes of a `size_t`.
    size: usize,
}

pub(super) fn other_version(version: &str) -> String {
    format!(
        "version {version} of the format is not read; `gmsh OLD.msh -save -format msh41 -o NEW.msh` converts it"
    )
}

impl<'a> Fields<'a> {
    pub(super) fn new(Source { path, bytes, most_bytes, .. }: Source<'a>) -> Self {
        let bytes = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let bytes = BufReader::with_capacity(1 << 16, Box::new(bytes) as Box<dyn Read>);
        Self {
            path,
            bytes,
            most_bytes,
            word: Vec::new(),
            line: 1,
            last: 0,
            binary: None,
            section: String::new(),
        }
    }

    pub(super) fn is_binary(&self) -> bool {
        self.binary.is_some()
    }

    pub(super) fn error(&self, cause: impl Display) -> Error {
        match self.binary {
            Some(_) => refusal(self.path, format!("in ${}: {cause}", self.section)),
            None => Line::at(self.path, self.line).error(cause),
        }
    }

    /// The name of the next section, unless the file ends.
    pub(super) fn section(&mut self) -> Result<Option<String>> {
        self.next_word()?;
        let (word, is_first) = (decode(&self.word).into_owned(), self.section.is_empty());
        match word.strip_prefix('$') {
            Some(name)
                if (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_graphic()) =>
            {
                self.section = name.to_owned();
                Ok(Some(name.to_owned()))
            }
            _ if is_first => {
                Err(refusal(self.path, "this is no mesh of Gmsh's, which starts with $MeshFormat"))
            }
            None if word.is_empty() => Ok(None),
            _ => Err(self.error(format!("{} stands where a section should start", quote(&word)))),
        }
    }

    pub(super) fn end_section(&mut self, name: &str) -> Result<()> {
        let (word, end) = (self.word::<String>("the end of the section")?, format!("$End{name}"));
        let cause = || format!("{} stands where {end} should; is the section's count right?", quote(&word));
        if word == end { Ok(()) } else { Err(self.error(cause())) }
    }

    pub(super) fn skip_section(&mut self, name: &str) -> Result<()> {
        let (end, mut matched) = (format!("$End{name}").into_bytes(), 0);
        self.take_while(|byte| {
            let is_inside = matched < end.len();
            if is_inside {
                matched = if byte == end[matched] { matched + 1 } else { usize::from(byte == b'$') };
            }
            is_inside
        })?;
        let cause = || format!("the file ends inside {}", quote(&format!("${name}")));
        if matched == end.len() { Ok(()) } else { Err(self.error(cause())) }
    }

    /// Reads `$MeshFormat`, and returns the major version.
    pub(super) fn format(&mut self) -> Result<u8> {
        let version = self.word::<String>("the version")?;
        let major = match number(&version) {
            Some(4.1) => 4,
            Some(2.0..3.0) => 2,
            _ => return Err(self.error(other_version(&quote(&version)))),
        };
        let (kind, size) = (self.word::<u8>("the file type")?, self.word::<usize>("the data size")?);
        if kind > 1 || (kind == 1 && size != 8 && (size, major) != (4, 4)) {
            return Err(self.error(format!("file type {kind} with data size {size} is not known")));
        }
        if kind == 1 {
            self.binary = Some(Binary { big_endian: false, size });
            self.start_data()?;
            self.binary = match self.int("the byte order")? {
                1 => self.binary,
                0x0100_0000 => Some(Binary { big_endian: true, size }),
                _ => return Err(self.error("the binary data are damaged; was the file copied as text?")),
            };
        }
        Ok(major)
    }

    /// Passes the end of the line that binary data follow.
    pub(super) fn start_data(&mut self) -> Result<()> {
        if self.is_binary() && self.raw(1, "the end of a line")? != u64::from(b'\n') {
            return Err(self.error("the binary data are damaged; was the file copied as text?"));
        }
        Ok(())
    }

    /// A number that is text in any file.
    pub(super) fn word<N: FromStr>(&mut self, what: &str) -> Result<N> {
        self.next_word()?;
        let word = decode(&self.word);
        match word.parse() {
            Ok(value) if !word.is_empty() => Ok(value),
            _ => Err(self.misread(what)),
        }
    }

    pub(super) fn int(&mut self, what: &str) -> Result<i32> {
        if self.is_binary() { Ok(self.raw(4, what)? as i32) } else { self.word(what) }
    }

    pub(super) fn size(&mut self, what: &str) -> Result<u64> {
        match self.binary {
            Some(Binary { size, .. }) => self.raw(size, what),
            None => self.word(what),
        }
    }

    pub(super) fn real(&mut self, what: &str) -> Result<f64> {
        if self.is_binary() {
            return self.raw(8, what).map(f64::from_bits);
        }
        self.next_word()?;
        number(&decode(&self.word)).ok_or_else(|| self.misread(what))
    }

    pub(super) fn coordinate(&mut self) -> Result<f64> {
        let value = self.real("a coordinate")?;
        if value.is_finite() { Ok(value) } else { Err(self.error(format!("a coordinate is {value}"))) }
    }

    /// A number of items that are to follow and to take `bytes` each.
    pub(super) fn count(&mut self, what: &'static str, bytes: u128) -> Result<usize> {
        let count = self.size(what)?;
        self.check_count(what, count.into(), bytes)
    }

    pub(super) fn text_count(&mut self, what: &'static str, bytes: u128) -> Result<usize> {
        let count = self.word::<u64>(what)?;
        self.check_count(what, count.into(), bytes)
    }

    /// Refuses a count that the file cannot hold, or that is past our limit or the memory.
    pub(super) fn check_count(&self, what: &'static str, count: u128, bytes: u128) -> Result<usize> {
        let count = check_index(what, count)?;
        if self.most_bytes.is_some_and(|most| count as u64 > most / 2) {
            return Err(self.error(format!("{what} is {count}, which the file is too short for")));
        }
        require_host_memory("the mesh", count as u128 * bytes)?;
        Ok(count)
    }

    /// The rest of the line, without its quotes.
    pub(super) fn quoted(&mut self) -> Result<String> {
        self.collect(|byte| !matches!(byte, b'\r' | b'\n'))?;
        Ok(decode(&self.word).trim().trim_matches('"').to_owned())
    }

    fn misread(&self, what: &str) -> Error {
        match decode(&self.word).as_ref() {
            "" => self.error(format!("the file ends before {what}")),
            word => self.error(format!("{} stands where {what} should", quote(word))),
        }
    }

    fn raw(&mut self, len: usize, what: &str) -> Result<u64> {
        let mut bytes = [0; 8];
        self.bytes.read_exact(&mut bytes[..len]).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => self.error(format!("the file ends before {what}")),
            _ => failure(self.path)(cause),
        })?;
        if self.binary.is_some_and(|binary| binary.big_endian) {
            bytes[..len].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }

    /// It is empty at the end of the file.
    fn next_word(&mut self) -> Result<()> {
        let mut gap = 0;
        self.take_while(|byte| {
            gap += 1;
            byte.is_ascii_whitespace() && gap <= LONGEST_GAP
        })?;
        if gap > LONGEST_GAP {
            return Err(self.error(format!("{LONGEST_GAP} bytes in a row are blank")));
        }
        self.collect(|byte| !byte.is_ascii_whitespace())
    }

    fn collect(&mut self, belongs: impl Fn(u8) -> bool) -> Result<()> {
        let mut word = std::mem::take(&mut self.word);
        word.clear();
        self.take_while(|byte| {
            (belongs(byte) && word.len() <= LONGEST_WORD).then(|| word.push(byte)).is_some()
        })?;
        self.word = word;
        if self.word.len() > LONGEST_WORD && !self.section.is_empty() {
            return Err(self.error(format!("a word is longer than {LONGEST_WORD} bytes")));
        }
        Ok(())
    }

    fn take_while(&mut self, mut accepts: impl FnMut(u8) -> bool) -> Result<()> {
        loop {
            let buffer = self.bytes.fill_buf().map_err(failure(self.path))?;
            let (len, mut taken) = (buffer.len(), 0);
            for &byte in buffer.iter().take_while(|&&byte| accepts(byte)) {
                self.line += usize::from(byte == b'\r' || (byte == b'\n' && self.last != b'\r'));
                (self.last, taken) = (byte, taken + 1);
            }
            self.bytes.consume(taken);
            if taken < len || len == 0 {
                return Ok(());
            }
        }
    }
}
