//! What ROS 2 means by DDS names, user data and the `ros_discovery_info` topic.

use petrel_cdr::{Bounds, Cursor, DdsType, Extensibility};
use petrel_dds::{EndpointData, Guid, GuidPrefix, View};

pub const GRAPH_TOPIC: &str = "ros_discovery_info";
pub const GRAPH_TYPE: &str = "rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_";
/// Petrel sends its nodes only to readers with a type hash, as Humble's would misread them.
pub const GRAPH_USER_DATA: &str =
    "typehash=RIHS01_91a0593bacdcc50ea9bdcf849a938b128412cc1ea821245c663bcd26f83c295e;";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Topic,
    Requests,
    Replies,
    /// A topic that is not ROS's.
    Dds,
}

/// A DDS topic, as a ROS user knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    pub kind: Kind,
    /// Of the topic or the service.
    pub name: &'a str,
    pub dds: &'a str,
}

impl<'a> Name<'a> {
    pub fn of(dds: &'a str) -> Self {
        let forms = [
            (Kind::Topic, "rt", ""),
            (Kind::Requests, "rq", "Request"),
            (Kind::Replies, "rr", "Reply"),
        ];
        let parse = |(kind, prefix, suffix): (Kind, &str, &str)| {
            let name = dds.strip_prefix(prefix)?.strip_suffix(suffix)?;
            name.starts_with('/').then_some(Self { kind, name, dds })
        };
        forms.into_iter().find_map(parse).unwrap_or(Self { kind: Kind::Dds, name: dds, dds })
    }

    /// Whether a user who typed `wanted` means this.
    pub fn is(&self, wanted: &str) -> bool {
        [self.dds, self.name].contains(&wanted)
            || self.kind != Kind::Dds && self.name[1..] == *wanted
    }

    pub fn is_service(&self) -> bool {
        matches!(self.kind, Kind::Requests | Kind::Replies)
    }

    /// What its writers and its readers are called.
    pub fn roles(&self) -> [&'static str; 2] {
        match self.kind {
            Kind::Topic => ["publisher", "subscriber"],
            Kind::Requests => ["client", "server"],
            Kind::Replies => ["server", "client"],
            Kind::Dds => ["writer", "reader"],
        }
    }

    pub fn kind_word(&self) -> &'static str {
        match self.kind {
            Kind::Topic => "topic",
            Kind::Requests => "requests",
            Kind::Replies => "replies",
            Kind::Dds => "dds",
        }
    }

    /// Tells a service's two topics apart.
    pub fn label(&self) -> String {
        match self.is_service() {
            true => format!("{} ({})", self.name, self.kind_word()),
            false => self.name.to_owned(),
        }
    }
}

/// `std_msgs/msg/String` for `std_msgs::msg::dds_::String_`. Other names stay.
pub fn type_name(dds: &str) -> String {
    match dds.strip_suffix('_').and_then(|rest| rest.split_once("::dds_::")) {
        Some((package, name)) => format!("{}/{name}", package.replace("::", "/")),
        None => dds.to_owned(),
    }
}

pub fn type_hash(endpoint: &EndpointData) -> Option<&str> {
    let mut pairs = endpoint.qos.user_data.split(|byte| *byte == b';');
    let hash = std::str::from_utf8(pairs.find_map(|pair| pair.strip_prefix(b"typehash="))?).ok()?;
    hash.strip_prefix("RIHS01_")?.contains(|digit| digit != '0').then_some(hash)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// With its namespace.
    pub name: String,
    pub endpoints: Vec<Guid>,
}

/// Reads a sample of [`GRAPH_TOPIC`].
pub fn decode_nodes(sample: View) -> Option<(GuidPrefix, Vec<Node>)> {
    // Humble pads each id with eight zeros. Without them, no nodes would mean no more bytes.
    let is_padded = sample.len() >= 32 && sample.read(20) == Some([0; 8]);
    let mut parser = Parser { cursor: Cursor::open(sample, Extensibility::Final).ok()?, is_padded };
    Some((parser.guid()?.prefix, parser.list(Parser::node)?))
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    is_padded: bool,
}

impl Parser<'_> {
    fn value<T: DdsType>(&mut self) -> Option<T> {
        let mut value = T::default_value();
        value.read(&mut self.cursor, Bounds::NONE).ok().map(|()| value)
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.value::<u32>()?).map(|_| item(self)).collect()
    }

    fn guid(&mut self) -> Option<Guid> {
        let guid = Guid::from_bytes(self.value()?);
        if self.is_padded {
            self.value::<[u8; 8]>()?;
        }
        Some(guid)
    }

    fn node(&mut self) -> Option<Node> {
        let (namespace, name) = (self.value::<String>()?, self.value::<String>()?);
        let endpoints = [self.list(Self::guid)?, self.list(Self::guid)?].concat();
        Some(Node { name: format!("{}/{name}", namespace.trim_end_matches('/')), endpoints })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_are_read_with_ids_of_either_size_and_never_from_a_part() {
        for padding in [0, 8] {
            let id = [vec![7; 16], vec![0; padding]].concat();
            let text = |letter| [2, 0, 0, 0, letter, 0, 0, 0];
            let (none, one) = (0u32.to_le_bytes(), 1u32.to_le_bytes());
            let parts: [&[u8]; 8] =
                [&[0, 1, 0, 0], &id, &one, &text(b'/'), &text(b'n'), &none, &one, &id];
            let (sample, guid) = (parts.concat(), Guid::from_bytes([7; 16]));
            let node = Node { name: "/n".into(), endpoints: vec![guid] };
            assert_eq!(decode_nodes(sample[..].into()), Some((guid.prefix, vec![node])));
            assert!((32..sample.len()).all(|len| decode_nodes(sample[..len].into()).is_none()));
        }
    }

    #[test]
    fn a_name_is_found_however_it_is_typed() {
        assert!(["/a/b", "a/b", "rt/a/b"].iter().all(|typed| Name::of("rt/a/b").is(typed)));
        assert!(Name::of("rq/addRequest").is("/add") && Name::of("rr/addReply").is("add"));
        assert!(Name::of("rtk").is("rtk") && !Name::of("rtk").is("k") && !Name::of("é").is(""));
    }
}
