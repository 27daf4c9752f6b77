//! Users' text stays text: a name or a key can neither steer a terminal nor start a line.

use std::fmt::{Display, Write};

/// Controls, line breaks, the marks that turn text around, and what XML does not allow.
fn is_active(letter: char) -> bool {
    let is_noncharacter =
        matches!(letter, '\u{fdd0}'..='\u{fdef}') || u32::from(letter) & 0xfffe == 0xfffe;
    let is_layout = matches!(
        letter,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    letter.is_control() || is_layout || is_noncharacter
}

fn escaped(text: impl Display, escape: impl Fn(char, &mut String)) -> String {
    let mut safe = String::new();
    for letter in text.to_string().chars() {
        if is_active(letter) { escape(letter, &mut safe) } else { safe.push(letter) }
    }
    safe
}

/// One line that shows such characters as `\n` or `\u{1b}`.
pub fn printable(text: impl Display) -> String {
    escaped(text, |letter, safe| safe.extend(letter.escape_default()))
}

/// The same for JSON that is on one line, in JSON's own escapes: a parser gets the exact strings.
pub fn printable_json(json: impl Display) -> String {
    escaped(json, |letter, safe| {
        letter.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(safe, "\\u{unit:04x}"));
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_active_characters_change() {
        assert_eq!(printable("C:\\größe 行列 'a'"), "C:\\größe 行列 'a'");
        assert_eq!(printable("a\n\x1b\u{9b}\u{202e}\u{ffff}"), r"a\n\u{1b}\u{9b}\u{202e}\u{ffff}");
        assert_eq!(printable_json("\"\u{7f}\u{1fffe}é\""), r#""\u007f\ud83f\udffeé""#);
    }
}
