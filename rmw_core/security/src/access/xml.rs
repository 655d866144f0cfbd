//! What the governance and permissions documents have in common.

use petrel_security_api::Result;
use roxmltree::{Document, Node};
use std::ffi::CString;

/// The parser recurses, and the documents need a depth of eight.
const MAX_DEPTH: usize = 32;

pub(super) fn parse(xml: &str) -> Result<Document<'_>> {
    let mut depth = 0_usize;
    for tag in xml.split('<').skip(1).filter(|tag| !tag.starts_with(['!', '?'])) {
        let is_empty = tag.split_once('>').is_some_and(|(inside, _)| inside.ends_with('/'));
        depth = match tag.starts_with('/') {
            true => depth.saturating_sub(1),
            false => depth + usize::from(!is_empty),
        };
        if depth > MAX_DEPTH {
            return Err(format!("its XML is nested more than {MAX_DEPTH} deep"));
        }
    }
    Document::parse(xml).map_err(|error| format!("is not valid XML: {:?}", error.to_string()))
}

/// The child elements of this name.
pub(super) fn all<'a, 'i>(
    parent: Node<'a, 'i>,
    name: &'a str,
) -> impl Iterator<Item = Node<'a, 'i>> {
    parent.children().filter(move |child| child.has_tag_name(name))
}

pub(super) fn one<'a, 'i>(parent: Node<'a, 'i>, name: &'a str) -> Result<Node<'a, 'i>> {
    all(parent, name).next().ok_or_else(|| fault(parent, &format!("lacks <{name}>")))
}

/// Refuses other children, since to pass over a misspelt rule could grant too much.
pub(super) fn allow_only(parent: Node, names: &[&str]) -> Result<()> {
    let is_unknown = |child: &Node| child.is_element() && !names.contains(&child.tag_name().name());
    parent
        .children()
        .find(is_unknown)
        .map_or(Ok(()), |child| Err(fault(child, "is not known here")))
}

pub(super) fn text(node: Node) -> String {
    let parts = node.children().filter(Node::is_text).filter_map(|part| part.text());
    parts.collect::<String>().trim().to_owned()
}

pub(super) fn fault(node: Node, what: &str) -> String {
    let line = node.document().text_pos_at(node.range().start).row;
    format!("<{}> on line {line} of the XML {what}", node.tag_name().name())
}

/// The value that goes with the element's text, in any case.
pub(super) fn choice<T: Copy>(node: Node, choices: &[(&str, T)]) -> Result<T> {
    let text = text(node);
    let chosen = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(&text));
    chosen.map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        fault(node, &format!("is {text:?}, and must be one of {}", names.join(", ")))
    })
}

/// Whether a rule's `<domains>` include this one.
pub(super) fn covers(rule: Node, domain: u32) -> Result<bool> {
    let number = |node| text(node).parse::<u32>().map_err(|_| fault(node, "is not a domain id"));
    let domains = one(rule, "domains")?;
    allow_only(domains, &["id", "id_range"])?;
    let mut is_covered = false;
    for id in all(domains, "id") {
        is_covered |= number(id)? == domain;
    }
    for range in all(domains, "id_range") {
        allow_only(range, &["min", "max"])?;
        let bound = |name, open| all(range, name).next().map_or(Ok(open), number);
        is_covered |= (bound("min", 0)?..=bound("max", u32::MAX)?).contains(&domain);
    }
    Ok(is_covered)
}

/// POSIX's `fnmatch`, as the specification asks.
pub(super) fn fits(pattern: &str, name: &str) -> bool {
    let (Ok(pattern), Ok(name)) = (CString::new(pattern), CString::new(name)) else { return false };
    // SAFETY: both strings are terminated, and outlive the call.
    unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), 0) == 0 }
}
