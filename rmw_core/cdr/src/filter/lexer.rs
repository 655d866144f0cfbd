//! The words of a filter expression.

use super::value::Literal;
use super::{mistake, Comparison, Mistake};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A name or a keyword.
    Word(&'a str),
    Literal(Literal),
    Parameter(usize),
    Comparison(Comparison),
    Symbol(char),
    End,
}

const COMPARISONS: [(&str, Comparison); 7] = [
    ("<>", Comparison::Unequal),
    ("!=", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
    ("=", Comparison::Equal),
];

/// Each token with its byte offset. The last is `End`.
pub(super) fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>, Mistake> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        let (token, len) = token(first, rest).or_else(|reason| mistake(at, reason))?;
        tokens.push((at, token));
        rest = rest[len..].trim_start();
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

fn word_len(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// The token at the start of `text`, and its length.
fn token(first: char, text: &str) -> Result<(Token<'_>, usize), String> {
    if let Some((sign, comparison)) = COMPARISONS.iter().find(|(sign, _)| text.starts_with(sign)) {
        return Ok((Token::Comparison(*comparison), sign.len()));
    }
    let is_fraction = first == '.' && text[1..].starts_with(|next: char| next.is_ascii_digit());
    match first {
        '(' | ')' | '[' | ']' | '.' if !is_fraction => Ok((Token::Symbol(first), 1)),
        '0'..='9' | '+' | '-' | '.' => number(text),
        '\'' | '`' => string(text),
        '%' => {
            let len = 1 + word_len(&text[1..]);
            let index =
                text[1..len].parse().map_err(|_| "expected a parameter's number after %")?;
            Ok((Token::Parameter(index), len))
        }
        'a'..='z' | 'A'..='Z' | '_' => {
            let word = &text[..word_len(text)];
            let truth = ["FALSE", "TRUE"].iter().position(|name| word.eq_ignore_ascii_case(name));
            let literal = truth.map(|truth| Token::Literal(Literal::Integer(truth as i128)));
            Ok((literal.unwrap_or(Token::Word(word)), word.len()))
        }
        '"' => Err("a string takes single quotes".into()),
        _ => Err(format!("unexpected {first:?}")),
    }
}

fn number(text: &str) -> Result<(Token<'_>, usize), String> {
    let continues = |pair: &&[u8]| match pair[1] {
        b'+' | b'-' => pair[0].eq_ignore_ascii_case(&b'e'),
        byte => byte == b'.' || byte.is_ascii_alphanumeric(),
    };
    let word = &text[..1 + text.as_bytes().windows(2).take_while(continues).count()];
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    let literal = match unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|value| {
            Literal::Integer(i128::from(value) * if word.starts_with('-') { -1 } else { 1 })
        }),
        None => word.parse().map(Literal::Integer).or(word.parse().map(Literal::Float)).ok(),
    };
    Ok((Token::Literal(literal.ok_or_else(|| format!("'{word}' is not a number"))?), word.len()))
}

/// Two quotes in a row stand for one.
fn string(text: &str) -> Result<(Token<'_>, usize), String> {
    let mut end = 1;
    loop {
        end += text[end..].find('\'').ok_or("the string has no closing quote")? + 1;
        if !text[end..].starts_with('\'') {
            return Ok((Token::Literal(Literal::Text(text[1..end - 1].replace("''", "'"))), end));
        }
        end += 1;
    }
}
