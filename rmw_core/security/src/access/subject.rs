//! Subject names, which people write in either order and with any spacing.

use openssl::x509::X509Ref;

/// A certificate's subject, as `CN=name,O=company`.
pub(super) fn of(certificate: &X509Ref) -> String {
    let attributes = certificate.subject_name().entries().map(|entry| {
        let key = entry.object().nid().short_name().map(str::to_owned);
        let raw = entry.data().as_slice();
        // OpenSSL's text would end at a zero byte, and so hide the rest of the name.
        let text = entry.data().as_utf8().ok().filter(|_| !raw.contains(&0));
        let value = text.as_ref().map_or(raw, |text| text.as_bytes());
        let escaped = value.iter().map(|&byte| match byte {
            b',' | b'+' | b'\\' => format!("\\{}", char::from(byte)),
            b' '..=b'~' => char::from(byte).to_string(),
            _ => format!("\\{byte:02X}"),
        });
        let key = key.unwrap_or_else(|_| entry.object().to_string());
        format!("{key}={}", escaped.collect::<String>())
    });
    attributes.collect::<Vec<_>>().join(",")
}

pub(super) fn are_equal(a: &str, b: &str) -> bool {
    attributes(a) == attributes(b)
}

/// The sorted pairs of a name in the syntax of RFC 4514.
fn attributes(name: &str) -> Vec<(String, String)> {
    let mut parts = vec![Vec::new()];
    let mut rest = name.as_bytes();
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    while let [first, tail @ ..] = rest {
        let code = tail.first().and_then(digit).zip(tail.get(1).and_then(digit));
        let (byte, len) = match (first, code, tail.first()) {
            (b'\\', Some((high, low)), _) => (Some(high << 4 | low), 3),
            (b'\\', None, Some(escaped)) => (Some(*escaped), 2),
            (b',' | b'+', ..) => (None, 1),
            _ => (Some(*first), 1),
        };
        match byte.zip(parts.last_mut()) {
            Some((byte, part)) => part.push(byte),
            None => parts.push(Vec::new()),
        }
        rest = &rest[len..];
    }
    let pair = |part: &Vec<u8>| {
        let part = String::from_utf8_lossy(part);
        let (key, value) = part.split_once('=').unwrap_or((&part, ""));
        (key.trim().to_ascii_uppercase(), value.trim().to_owned())
    };
    let mut pairs: Vec<_> = parts.iter().map(pair).collect();
    pairs.sort();
    pairs
}

#[cfg(test)]
mod tests {
    use super::are_equal;

    #[test]
    fn spelling_does_not_matter_but_every_attribute_does() {
        assert!(are_equal("CN=/a/b,O=Z\\C3\\BCrich\\, AG", " o = Zürich\\, AG, cn=/a/b"));
        for other in ["CN=/a", "CN=/a/b", "CN=/b/a,O=x", "CN=/A/b,O=x", "CN=/a/b\\,O=x", ""] {
            assert!(!are_equal("CN=/a/b,O=x", other), "{other}");
        }
    }
}
