//! Reads a pickle as plain data. A call is kept as its name and arguments, and nothing is ever run.
//!
//! `serde-pickle` drops those arguments, and protocol 5 keeps an array's bytes among them. Objects here
//! refer to each other by number, so a cycle or a deep nest costs no more than its bytes.

use std::collections::HashMap;

const MOST_OBJECTS: usize = 1 << 26;

pub type Id = usize;

pub enum Object<'a> {
    /// None, or a float, which no batch needs.
    Other,
    Integer(i64),
    Bytes(&'a [u8]),
    Text(&'a str),
    /// A class or a function, without its module.
    Name(&'a str),
    /// A list, a tuple, or a dict's keys and values in turn.
    Items(Vec<Id>),
    /// `items` are those of a dict subclass, such as `OrderedDict`.
    Call {
        callee: Id,
        arguments: Id,
        state: Option<Id>,
        items: Vec<Id>,
    },
}

pub struct Pickle<'a> {
    objects: Vec<Object<'a>>,
    pub root: Id,
}

/// Protocols 2 to 5 say so in their first two bytes.
pub fn may_start_with(start: &[u8]) -> bool {
    matches!(start, [0x80, 2..=5, ..])
}

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let (objects, stack, marks, memo) = Default::default();
        let mut machine = Machine { rest: bytes, objects, stack, marks, memo };
        loop {
            let at = bytes.len() - machine.rest.len();
            match (machine.step(), machine.stack.last()) {
                (Some(true), _) if machine.objects.len() + machine.stack.len() <= MOST_OBJECTS => {}
                (Some(false), Some(&root)) => return Ok(Self { objects: machine.objects, root }),
                _ => {
                    return Err(format!(
                        "its pickle is cut short, damaged or more than plain data, at byte {at}"
                    ));
                }
            }
        }
    }

    pub fn get(&self, id: Id) -> &Object<'a> {
        &self.objects[id]
    }

    pub fn items(&self, id: Id) -> Option<&[Id]> {
        match self.get(id) {
            Object::Items(items) => Some(items),
            _ => None,
        }
    }

    pub fn integer(&self, id: Id) -> Option<i64> {
        match *self.get(id) {
            Object::Integer(integer) => Some(integer),
            _ => None,
        }
    }

    /// The name that was called, its arguments, and the state that the result was then given.
    pub fn call(&self, id: Id) -> Option<(&'a str, &[Id], &[Id])> {
        let &Object::Call { callee, arguments, state, .. } = self.get(id) else { return None };
        let &Object::Name(name) = self.get(callee) else { return None };
        Some((
            name,
            self.items(arguments)?,
            state.and_then(|state| self.items(state)).unwrap_or_default(),
        ))
    }

    /// Bytes or text. In protocol 2, Python 3 writes bytes as a call that encodes text in Latin-1.
    pub fn bytes(&self, id: Id) -> Option<Vec<u8>> {
        let id = if let Some(("encode", &[text, _], _)) = self.call(id) { text } else { id };
        match *self.get(id) {
            Object::Bytes(bytes) => Some(bytes.into()),
            Object::Text(text) => text.chars().map(|letter| letter.try_into().ok()).collect(),
            _ => None,
        }
    }

    /// The value under `key` in the dict that the pickle holds.
    pub fn entry(&self, key: &str) -> Option<Id> {
        let (Object::Items(items) | Object::Call { items, .. }) = self.get(self.root) else {
            return None;
        };
        // A batch has a few entries, and a long list is no batch.
        let mut entries = items.as_chunks().0.iter().take(64);
        entries
            .find(|&&[own, _]| self.bytes(own).is_some_and(|own| own == key.as_bytes()))
            .map(|&[_, value]| value)
    }
}

struct Machine<'a> {
    rest: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

impl<'a> Machine<'a> {
    /// Returns whether there is more to do. The comments are the opcodes' names in `pickletools`.
    fn step(&mut self) -> Option<bool> {
        let object = match self.take(1)?[0] {
            b'.' => return Some(false),                // STOP
            0x80 => return self.take(1).map(|_| true), // PROTO
            0x95 => return self.take(8).map(|_| true), // FRAME
            b'(' => {
                self.marks.push(self.stack.len()); // MARK
                return Some(true);
            }
            code @ (b'q' | b'r' | 0x94) => {
                // BINPUT, LONG_BINPUT, MEMOIZE
                let slot = if code == 0x94 {
                    self.memo.len()
                } else {
                    self.number(if code == b'q' { 1 } else { 4 })?
                };
                self.memo.insert(slot, *self.stack.last()?);
                return Some(true);
            }
            code @ (b'h' | b'j') => {
                // BINGET, LONG_BINGET
                let slot = self.number(if code == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&slot)?);
                return Some(true);
            }
            b'a' => return self.last(1).and_then(|items| self.extend(items)), // APPEND
            b's' => return self.last(2).and_then(|items| self.extend(items)), // SETITEM
            b'e' | b'u' => return self.marked().and_then(|items| self.extend(items)), // APPENDS, SETITEMS
            b'b' => {
                // BUILD
                let given = self.stack.pop();
                let Object::Call { state, .. } = &mut self.objects[*self.stack.last()?] else {
                    return None;
                };
                *state = given;
                return Some(true);
            }
            b'N' => Object::Other,                        // NONE
            b'G' => self.take(8).map(|_| Object::Other)?, // BINFLOAT
            code @ (0x88 | 0x89) => Object::Integer((code == 0x88).into()), // NEWTRUE, NEWFALSE
            b'K' => Object::Integer(self.number(1)? as i64), // BININT1
            b'M' => Object::Integer(self.number(2)? as i64), // BININT2
            b'J' => Object::Integer((self.number(4)? as i32).into()), // BININT
            0x8a => {
                // LONG1, which Python 2 also uses for small numbers.
                let digits = self.counted(1)?;
                let sign = if digits.last().is_some_and(|&last| last >= 0x80) { -1 } else { 0 };
                let integer =
                    digits.iter().rev().fold(sign, |high: i64, &low| high << 8 | i64::from(low));
                if digits.len() <= 8 { Object::Integer(integer) } else { Object::Other }
            }
            b'U' | b'C' => Object::Bytes(self.counted(1)?), // SHORT_BINSTRING, SHORT_BINBYTES
            b'T' | b'B' => Object::Bytes(self.counted(4)?), // BINSTRING, BINBYTES
            0x8e | 0x96 => Object::Bytes(self.counted(8)?), // BINBYTES8, BYTEARRAY8
            0x8c => Object::Text(str::from_utf8(self.counted(1)?).ok()?), // SHORT_BINUNICODE
            b'X' => Object::Text(str::from_utf8(self.counted(4)?).ok()?), // BINUNICODE
            0x8d => Object::Text(str::from_utf8(self.counted(8)?).ok()?), // BINUNICODE8
            b'}' | b']' | b')' => Object::Items(Vec::new()), // EMPTY_DICT, EMPTY_LIST, EMPTY_TUPLE
            b't' => Object::Items(self.marked()?),          // TUPLE
            code @ 0x85..=0x87 => Object::Items(self.last(usize::from(code - 0x84))?), // TUPLE1 to TUPLE3
            b'c' => Object::Name(self.line().and_then(|_module| self.line())?),        // GLOBAL
            0x93 => {
                // STACK_GLOBAL
                let name = self.last(2)?[1];
                let Object::Text(name) = self.objects[name] else { return None };
                Object::Name(name)
            }
            b'R' | 0x81 => {
                // REDUCE, NEWOBJ
                let [callee, arguments] = self.last(2)?.try_into().ok()?;
                Object::Call { callee, arguments, state: None, items: Vec::new() }
            }
            _ => return None,
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Some(true)
    }

    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..len)
    }

    fn number(&mut self, len: usize) -> Option<usize> {
        Some(self.take(len)?.iter().rev().fold(0, |high, &low| high << 8 | usize::from(low)))
    }

    /// Bytes after their count, which itself takes `len` bytes.
    fn counted(&mut self, len: usize) -> Option<&'a [u8]> {
        self.number(len).and_then(|count| self.take(count))
    }

    fn line(&mut self) -> Option<&'a str> {
        let line = self.take(self.rest.iter().position(|&byte| byte == b'\n')? + 1)?;
        Some(str::from_utf8(line).ok()?.trim_end())
    }

    fn last(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    fn marked(&mut self) -> Option<Vec<Id>> {
        let count = self.stack.len().checked_sub(self.marks.pop()?)?;
        self.last(count)
    }

    fn extend(&mut self, more: Vec<Id>) -> Option<bool> {
        let (Object::Items(items) | Object::Call { items, .. }) =
            &mut self.objects[*self.stack.last()?]
        else {
            return None;
        };
        items.extend(more);
        Some(true)
    }
}
