//! Translates a `grep -iE` pattern for the `regex` crate, whose syntax differs in many small ways.

use std::{iter::Peekable, str::Chars};

use regex::bytes::{Regex, RegexBuilder};

pub const MAX_PATTERN_BYTES: usize = 4096;

/// Matches the lines that GNU `grep -iE` would, except that `\d` is a digit.
#[derive(Clone, Debug)]
pub struct Pattern {
    source: String,
    regex: Regex,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PatternError {
    #[error("is longer than {MAX_PATTERN_BYTES} bytes")]
    TooLong,
    #[error("has an unclosed `{0}`. Write `\\{0}` for the character itself")]
    Unclosed(char),
    #[error("ends with a backslash. Write `\\\\` for the character itself")]
    TrailingBackslash,
    #[error("has a back-reference, which is not supported. Repeat the text instead")]
    BackReference,
    #[error("has the unknown class `{0}`. Write one like `[[:alpha:]]`")]
    UnknownClass(String),
    #[error("has a range or a `{{m,n}}` that is empty or runs backwards. Put a backslash before a literal `[` or `{{`")]
    BadRange,
    /// GNU grep's own two matchers disagree on what this means.
    #[error("has a `{{m,n}}` with nothing before it to repeat. Write `\\{{` for the character itself")]
    LeadingInterval,
    #[error("is too complex. Use fewer or smaller repetitions")]
    TooComplex,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, PatternError> {
        if source.len() > MAX_PATTERN_BYTES {
            return Err(PatternError::TooLong);
        }
        let alternatives = source.split('\n').map(translate).collect::<Result<Vec<_>, _>>()?;
        let regex = RegexBuilder::new(&alternatives.join("|")).case_insensitive(true).build();
        Ok(Self { source: source.to_owned(), regex: regex.map_err(|_| PatternError::TooComplex)? })
    }

    /// Where the first match starts.
    pub fn find(&self, line: &[u8]) -> Option<usize> {
        self.regex.find(line).map(|found| found.start())
    }

    pub fn matches(&self, line: &[u8]) -> bool {
        self.regex.is_match(line)
    }

    /// Why a pattern that matched nothing may not say what its author meant.
    pub fn pitfall(&self) -> Option<&'static str> {
        if self.source.contains(r"\|") {
            Some(r"As in `grep -E`, `\|` is a literal bar: write `a|b` for alternatives.")
        } else if self.source.contains("(?") {
            Some("As in `grep -E`, `(?` has no special meaning, and case is already ignored.")
        } else {
            None
        }
    }
}

type Input<'a> = Peekable<Chars<'a>>;

fn translate(source: &str) -> Result<String, PatternError> {
    let mut input = source.chars().peekable();
    let mut out = String::new();
    let mut open_groups = Vec::new();
    // Where the thing that a quantifier would repeat starts. grep ignores a quantifier with nothing before it.
    let mut operand = None;
    while let Some(character) = input.next() {
        let quantifier = match character {
            '*' | '+' | '?' => Some(character.to_string()),
            '{' => interval(&mut input)?,
            _ => None,
        };
        if let Some(quantifier) = quantifier {
            if let Some(start) = operand {
                out.insert_str(start, "(?:");
                out = out + ")" + &quantifier;
            } else if character == '{' {
                return Err(PatternError::LeadingInterval);
            }
            continue;
        }
        operand = Some(out.len());
        match character {
            '(' => {
                open_groups.extend(operand.take());
                out.push_str("(?:");
            }
            ')' if !open_groups.is_empty() => {
                operand = open_groups.pop();
                out.push(')');
            }
            '|' => {
                operand = None;
                out.push('|');
            }
            '^' | '$' | '.' => out.push(character),
            '[' => out += &bracket(&mut input)?,
            '\\' => out += &escape(input.next().ok_or(PatternError::TrailingBackslash)?)?,
            _ => out += &literal(character),
        }
    }
    if open_groups.is_empty() { Ok(out) } else { Err(PatternError::Unclosed('(')) }
}

/// Reads what follows `{` if it is an interval; otherwise the brace is a literal.
fn interval(input: &mut Input) -> Result<Option<String>, PatternError> {
    let body: String = input.clone().take_while(|c| c.is_ascii_digit() || *c == ',').collect();
    if input.clone().nth(body.len()) != Some('}') {
        return Ok(None);
    }
    input.nth(body.len());
    let number = |digits: &str| digits.parse::<u16>().map_err(|_| PatternError::BadRange);
    let Some((least, most)) = body.split_once(',') else { return Ok(Some(format!("{{{}}}", number(&body)?))) };
    let least = if least.is_empty() { 0 } else { number(least)? };
    if !most.is_empty() && number(most)? < least {
        return Err(PatternError::BadRange);
    }
    Ok(Some(format!("{{{least},{most}}}")))
}

fn escape(character: char) -> Result<String, PatternError> {
    Ok(match character {
        '1'..='9' => return Err(PatternError::BackReference),
        'w' | 'W' | 's' | 'S' | 'b' | 'B' | '<' | '>' => format!("\\{character}"),
        'd' => "[0-9]".into(),
        '`' => "^".into(),
        '\'' => "$".into(),
        _ => literal(character),
    })
}

/// Reads what follows `[`. Inside, a backslash is an ordinary character, and so is a `]` that comes first.
fn bracket(input: &mut Input) -> Result<String, PatternError> {
    let opening = if input.next_if_eq(&'^').is_some() { "[^" } else { "[" };
    let mut members = String::new();
    loop {
        let character = input.next().ok_or(PatternError::Unclosed('['))?;
        if character == ']' && !members.is_empty() {
            return Ok(format!("{opening}{members}]"));
        }
        if character == '['
            && let Some(delimiter) = input.next_if(|c| ":.=".contains(*c))
        {
            let name: String = input.by_ref().take_while(|c| *c != delimiter).collect();
            input.next_if_eq(&']').ok_or(PatternError::Unclosed('['))?;
            members += &class(delimiter, &name)?;
            continue;
        }
        members += &literal(character);
        let mut ahead = input.clone();
        if let (Some('-'), Some(last)) = (ahead.next(), ahead.next())
            && last != ']'
        {
            if last < character {
                return Err(PatternError::BadRange);
            }
            members = members + "-" + &literal(last);
            *input = ahead;
        }
    }
}

/// The members that `[:alpha:]`, `[.a.]` or `[=a=]` stands for. Unlike the `regex` crate's, grep's classes go beyond ASCII.
fn class(delimiter: char, name: &str) -> Result<String, PatternError> {
    let members = match format!("{delimiter}{name}").as_str() {
        ":alpha" | ":upper" | ":lower" => r"\p{Alphabetic}",
        ":alnum" => r"\p{Alphabetic}0-9",
        ":digit" => "0-9",
        ":xdigit" => "0-9a-f",
        ":space" => r"\s",
        ":blank" => r"\t\p{Zs}",
        ":punct" => r"\p{P}\p{S}",
        ":cntrl" => r"\p{Cc}",
        ":print" => r"\P{Cc}",
        ":graph" => r"[^\s\p{Cc}]",
        _ if delimiter != ':' && name.chars().count() == 1 => &regex::escape(name),
        _ => return Err(PatternError::UnknownClass(format!("[{delimiter}{name}{delimiter}]"))),
    };
    Ok(members.to_owned())
}

fn literal(character: char) -> String {
    regex::escape(&character.to_string())
}
