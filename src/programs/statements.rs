//! Cuts Scala code into the pieces that a REPL evaluates one by one, so that it shows each value. No I/O.

use regex::{Captures, regex};

/// Each piece starts with as many line breaks as come before it, so that the compiler counts lines as the caller does.
/// A piece that names something which a later one defines is one with that, as companions must be.
pub fn statements(code: &str) -> Vec<String> {
    // A definition that has no value to show, with its name.
    let definition = regex!(r"^(?:[a-z]+ +)*?(?:class|object|trait|enum|def|type) +([\p{L}\d_]+)");
    // The end of a line after which the statement cannot be over.
    let open_end = regex!(r"([=,.+*/&|<>:-]|(?-u:\b(else|then|do|yield|try))|^(if|for|while)\b.*|^@\w+(\(.*\))?)\s*$");
    // The start of a line that goes on with the statement before it: a space, a sign or one of these words.
    let continuation =
        regex!(r#"^([^\p{L}\d_(@`]|(?-u:(else|then|do|yield|catch|finally|match|extends|with|derives|end|case)\b)|$)"#);
    // A comment, or a string or character.
    let text = regex!(r#"(?s)/\*.*?\*/|//[^\n]*|""".*?"""+|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"#);
    // It has the same length, with spaces for a comment and digits for a literal.
    let bare = text
        .replace_all(code, |text: &Captures| if text[0].starts_with('/') { " " } else { "0" }.repeat(text[0].len()));
    let mut starts = vec![0];
    let mut offset = 0;
    let mut depth = 0;
    let mut is_open = true;
    for line in bare.split_inclusive('\n') {
        let name = definition.captures(line).map(|found| found.extract::<1>().1[0]);
        if depth == 0 && !is_open && (name.is_some() || !continuation.is_match(line)) {
            starts.push(offset);
        }
        let mut words = bare[..offset].split(|c: char| !c.is_alphanumeric() && c != '_');
        if let Some(mention) = name.and_then(|name| words.find(|word| *word == name)) {
            starts.retain(|start| *start <= mention.as_ptr().addr() - bare.as_ptr().addr());
        }
        offset += line.len();
        depth +=
            line.matches(['(', '[', '{']).count().cast_signed() - line.matches([')', ']', '}']).count().cast_signed();
        if !line.trim().is_empty() {
            is_open = open_end.is_match(line);
        }
    }
    let ends = starts.iter().skip(1).copied().chain([code.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(&start, end)| "\n".repeat(code[..start].matches('\n').count()) + &code[start..end])
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_is_cut_where_a_statement_ends_and_nothing_refers_ahead() {
        // A bar stands for each cut.
        for code in [
            "half(2)\r\n¦half(4) // end",
            "val a = List(1,\n2)\n  .sum\n\n¦a +\n1\n¦\"\"\"x\ny\"\"\"\n¦'('\n¦größe",
            "if (a)\nb\nelse\nc\n¦try d\ncatch { case _ => }\n¦def f =\n  1\n  2\nend f\n¦f",
            "1\n¦case class A(n: Int)\nval x = 2\nobject A { def zero = A(0) }\n¦A.zero",
            "def even(n: Int): Boolean = odd(n)\ndef odd(n: Int) = even(n)\n¦@deprecated\ndef old = 1\n/* a\nb */\n¦old",
        ] {
            let whole = code.replace('¦', "");
            let pieces = super::statements(&whole);
            assert_eq!(pieces.iter().map(|piece| piece.trim_start_matches('\n')).collect::<Vec<_>>().join("¦"), code);
            assert_eq!(pieces.last().unwrap().lines().count(), whole.lines().count());
        }
    }
}
