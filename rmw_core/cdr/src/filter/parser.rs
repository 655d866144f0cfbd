//! Recursive descent from tokens to a checked condition.

use super::field::{Field, Route};
use super::lexer::{tokens, Token};
use super::value::Literal;
use super::{mistake, Condition, Mistake, Operand};
use crate::StructType;
use regex_lite::RegexBuilder;
use std::sync::Arc;

/// Expressions also come from other participants, so their cost is bounded.
const MAX_LEN: usize = 65536;
const MAX_DEPTH: usize = 64;
const MAX_REGEX_BYTES: usize = 1 << 18;
const MAX_REGEXES: usize = 16;

type Parsed<T> = Result<T, Mistake>;

pub(super) fn parse(
    ty: &Arc<StructType>,
    expression: &str,
    parameters: &[&str],
) -> Parsed<Condition> {
    let Some(room) = MAX_LEN.checked_sub(expression.len()) else {
        return mistake(MAX_LEN, format!("the expression is longer than {MAX_LEN} bytes"));
    };
    let tokens = tokens(expression)?;
    let mut parser = Parser { ty, parameters, tokens, next: 0, room, regexes: 0 };
    if parser.accept(&Token::End) {
        return Ok(Condition::All(Vec::new()));
    }
    let condition = parser.any(0)?;
    parser.expect(&Token::End, "AND, OR or the end")?;
    Ok(condition)
}

struct Parser<'a> {
    ty: &'a Arc<StructType>,
    parameters: &'a [&'a str],
    tokens: Vec<(usize, Token<'a>)>,
    next: usize,
    /// What parameters may still add to the length.
    room: usize,
    regexes: usize,
}

impl<'a> Parser<'a> {
    /// The next token's offset. Past the end, `End` repeats.
    fn at(&self) -> usize {
        self.peek().0
    }

    fn peek(&self) -> &(usize, Token<'a>) {
        &self.tokens[self.next.min(self.tokens.len() - 1)]
    }

    fn take(&mut self) -> (usize, Token<'a>) {
        let token = self.peek().clone();
        self.next += 1;
        token
    }

    fn accept(&mut self, wanted: &Token) -> bool {
        let found = match (&self.peek().1, wanted) {
            (Token::Word(word), Token::Word(keyword)) => word.eq_ignore_ascii_case(keyword),
            (token, _) => token == wanted,
        };
        self.next += usize::from(found);
        found
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.accept(&Token::Word(keyword))
    }

    fn expect(&mut self, wanted: &Token, name: &str) -> Parsed<()> {
        if self.accept(wanted) {
            return Ok(());
        }
        mistake(self.at(), format!("expected {name}"))
    }

    fn any(&mut self, depth: usize) -> Parsed<Condition> {
        self.list("OR", Condition::Any, |parser| {
            parser.list("AND", Condition::All, |parser| parser.factor(depth))
        })
    }

    fn list(
        &mut self,
        separator: &str,
        combine: fn(Vec<Condition>) -> Condition,
        item: impl Fn(&mut Self) -> Parsed<Condition>,
    ) -> Parsed<Condition> {
        let mut items = vec![item(self)?];
        while self.keyword(separator) {
            items.push(item(self)?);
        }
        Ok(if items.len() == 1 { items.remove(0) } else { combine(items) })
    }

    fn factor(&mut self, depth: usize) -> Parsed<Condition> {
        if depth > MAX_DEPTH {
            return mistake(self.at(), format!("nested more than {MAX_DEPTH} levels deep"));
        }
        if self.keyword("NOT") {
            return Ok(Condition::Not(Box::new(self.factor(depth + 1)?)));
        }
        if !self.accept(&Token::Symbol('(')) {
            return self.predicate();
        }
        let condition = self.any(depth + 1)?;
        self.expect(&Token::Symbol(')'), "AND, OR or ')'")?;
        Ok(condition)
    }

    fn predicate(&mut self) -> Parsed<Condition> {
        let left = self.operand()?;
        if let Token::Comparison(comparison) = self.peek().1 {
            self.next += 1;
            let right = self.operand_like(&left)?;
            return Ok(Condition::Compare(left, comparison, right));
        }
        let is_negated = self.keyword("NOT");
        let at = self.at();
        let condition = if self.keyword("BETWEEN") {
            let low = self.operand_like(&left)?;
            self.expect(&Token::Word("AND"), "AND")?;
            let high = self.operand_like(&left)?;
            Condition::Between(left, [low, high])
        } else if self.keyword("LIKE") {
            let pattern = self.pattern_for(&left, at)?;
            Condition::Like(left, pattern)
        } else if self.keyword("MATCH") {
            self.regex_for(left, at)?
        } else {
            return mistake(at, "expected a comparison, BETWEEN, LIKE or MATCH");
        };
        Ok(if is_negated { Condition::Not(Box::new(condition)) } else { condition })
    }

    fn pattern_for(&mut self, text: &Operand, at: usize) -> Parsed<Operand> {
        if !text.is_text() {
            return mistake(at, "only a string can match a pattern");
        }
        self.operand_like(text)
    }

    fn regex_for(&mut self, text: Operand, at: usize) -> Parsed<Condition> {
        self.regexes += 1;
        if self.regexes > MAX_REGEXES {
            return mistake(at, format!("more than {MAX_REGEXES} uses of MATCH"));
        }
        let pattern_at = self.at();
        let Operand::Literal(Literal::Text(pattern)) = self.pattern_for(&text, at)? else {
            return mistake(pattern_at, "MATCH takes a literal or a parameter");
        };
        // Alone first, so that a stray parenthesis cannot pair with the ones that anchor it.
        let build = |pattern: &str| RegexBuilder::new(pattern).size_limit(MAX_REGEX_BYTES).build();
        match build(&pattern).and_then(|_| build(&format!("^(?:{pattern})$"))) {
            Ok(regex) => Ok(Condition::Match(text, regex, Default::default())),
            Err(error) => mistake(pattern_at, format!("bad regular expression: {error}")),
        }
    }

    /// An operand that can be compared with `other`.
    fn operand_like(&mut self, other: &Operand) -> Parsed<Operand> {
        let at = self.at();
        let name = match &self.tokens[self.next].1 {
            Token::Word(name) => name,
            Token::Literal(Literal::Text(name)) => name.as_str(),
            Token::Parameter(index) => {
                self.parameters.get(*index).map_or("", |text| text.trim().trim_matches('\''))
            }
            _ => "",
        };
        if let Some(value) = other.field().and_then(|field| field.literal(name)) {
            self.take();
            return Ok(Operand::Literal(Literal::Integer(value.into())));
        }
        match self.operand()? {
            operand if operand.is_text() == other.is_text() => Ok(operand),
            _ => mistake(at, "a string cannot be compared with a number"),
        }
    }

    fn operand(&mut self) -> Parsed<Operand> {
        match self.take() {
            (_, Token::Literal(literal)) => Ok(Operand::Literal(literal)),
            (at, Token::Parameter(index)) => self.parameter(at, index).map(Operand::Literal),
            (at, Token::Word(name)) => self.field(at, name).map(Operand::Field),
            (at, _) => mistake(at, "expected a field, a literal or a parameter"),
        }
    }

    fn parameter(&mut self, at: usize, index: usize) -> Parsed<Literal> {
        let Some(text) = self.parameters.get(index) else {
            return mistake(at, format!("there is no parameter %{index}"));
        };
        let Some(room) = self.room.checked_sub(text.len()) else {
            return mistake(at, format!("parameters make it longer than {MAX_LEN} bytes"));
        };
        self.room = room;
        match tokens(text).as_deref() {
            Ok([(_, Token::Literal(literal)), _end]) => Ok(literal.clone()),
            _ => mistake(
                at,
                format!("parameter %{index} is {text:?}, not a number, TRUE, FALSE or a 'string'"),
            ),
        }
    }

    fn field(&mut self, start: usize, name: &str) -> Parsed<Field> {
        let mut route = Route::start(self.ty, name).or_else(|reason| mistake(start, reason))?;
        loop {
            let (at, step) = if self.accept(&Token::Symbol('.')) {
                match self.take() {
                    (at, Token::Word(name)) => (at, route.member(name)),
                    (at, _) => return mistake(at, "expected a field's name"),
                }
            } else if self.accept(&Token::Symbol('[')) {
                let (at, Token::Literal(Literal::Integer(index @ 0..=0xffff_ffff))) = self.take()
                else {
                    return mistake(self.tokens[self.next - 1].0, "expected an index");
                };
                self.expect(&Token::Symbol(']'), "']'")?;
                (at, route.index(index as u32))
            } else {
                return route.finish().or_else(|reason| mistake(start, reason));
            };
            route = step.or_else(|reason| mistake(at, reason))?;
        }
    }
}
