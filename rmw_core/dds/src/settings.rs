//! The environment variables. Case and surrounding white space do not matter, and a blank value
//! counts as unset.

use crate::{DiscoveryRange, Error, ParticipantConfig, StartError};
use log::LevelFilter;
use petrel_transport::{IpVersions, Transport, MAX_DOMAIN};
use std::ffi::OsString;
use std::time::Duration;

/// An environment variable has a value that means nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{variable} holds {value:?}, but it accepts {accepts}")]
pub struct SettingError {
    pub variable: &'static str,
    pub value: String,
    pub accepts: String,
}

type Result<T> = std::result::Result<T, SettingError>;

/// The least time between two samples of an instance that the readers of a topic accept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RateLimit {
    /// Its name in DDS, or in ROS.
    pub topic: String,
    pub separation: Duration,
}

impl RateLimit {
    /// From `TOPIC=HERTZ`.
    fn parse(text: &str) -> Option<Self> {
        let (topic, rate) = text.split_once('=').filter(|(topic, _)| !topic.trim().is_empty())?;
        let hertz: f64 =
            rate.to_ascii_lowercase().trim().trim_end_matches("hz").trim().parse().ok()?;
        let separation = Duration::try_from_secs_f64(hertz.recip()).ok()?;
        Some(Self { topic: topic.trim().into(), separation })
    }

    pub(crate) fn covers(&self, topic: &str) -> bool {
        topic == self.topic || topic.strip_prefix("rt/") == Some(self.topic.trim_start_matches('/'))
    }
}

const SWITCH: [(&str, bool); 8] = [
    ("on", true),
    ("off", false),
    ("1", true),
    ("0", false),
    ("true", true),
    ("false", false),
    ("yes", true),
    ("no", false),
];

const LEVELS: [(&str, LevelFilter); 5] = [
    ("off", LevelFilter::Off),
    ("error", LevelFilter::Error),
    ("warn", LevelFilter::Warn),
    ("info", LevelFilter::Info),
    ("debug", LevelFilter::Debug),
];

const RANGES: [(&str, DiscoveryRange); 4] = [
    ("OFF", DiscoveryRange::Off),
    ("LOCALHOST", DiscoveryRange::Localhost),
    ("SUBNET", DiscoveryRange::Subnet),
    ("SYSTEM_DEFAULT", DiscoveryRange::Subnet),
];

const TRANSPORTS: [(&str, Transport); 6] = [
    ("udp", Transport { ip: IpVersions::Both, tcp: false }),
    ("udp4", Transport { ip: IpVersions::V4, tcp: false }),
    ("udp6", Transport { ip: IpVersions::V6, tcp: false }),
    ("tcp", Transport { ip: IpVersions::Both, tcp: true }),
    ("tcp4", Transport { ip: IpVersions::V4, tcp: true }),
    ("tcp6", Transport { ip: IpVersions::V6, tcp: true }),
];

struct Variables<'a>(&'a dyn Fn(&str) -> Option<OsString>);

const PROCESS: Variables = Variables(&|name| std::env::var_os(name));

impl Variables<'_> {
    fn parse<T>(
        &self,
        variable: &'static str,
        accepts: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let raw = (self.0)(variable).unwrap_or_default();
        let parsed = match raw.to_str().map(str::trim) {
            Some("") => return Ok(None),
            text => text.and_then(parse),
        };
        let value = raw.to_string_lossy().into_owned();
        parsed.map(Some).ok_or_else(|| SettingError { variable, value, accepts: accepts.into() })
    }

    fn choice<T: Copy>(&self, variable: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        self.parse(variable, &format!("one of: {}", names.join(", ")), |text| {
            choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(text)).map(|choice| choice.1)
        })
    }

    fn list(&self, variable: &'static str) -> Result<Option<Vec<String>>> {
        self.parse(
            variable,
            "names and addresses, with semicolons or commas between them",
            |text| {
                let items = text.split(|c: char| c == ';' || c == ',' || c.is_whitespace());
                Some(items.filter(|item| !item.is_empty()).map(str::to_owned).collect())
            },
        )
    }

    fn apply_petrel(&self, config: ParticipantConfig) -> Result<ParticipantConfig> {
        let dialects = [("standard", false), ("cyclone", true)];
        let shared_memory = self.choice("PETREL_SHARED_MEMORY", &SWITCH)?;
        let dialect = self.choice("PETREL_CONNEXT_DIALECT", &dialects)?;
        let limits = "TOPIC=HERTZ, such as /scan=2.5, with semicolons or commas between several";
        let rate_limits = self.parse("PETREL_RATE_LIMITS", limits, |text| {
            let items = text.split([';', ',', '\n']).filter(|item| !item.trim().is_empty());
            items.map(RateLimit::parse).collect()
        })?;
        Ok(ParticipantConfig {
            rate_limits: rate_limits.unwrap_or(config.rate_limits),
            interfaces: self.list("PETREL_INTERFACES")?.unwrap_or(config.interfaces),
            transport: self.choice("PETREL_TRANSPORT", &TRANSPORTS)?.unwrap_or(config.transport),
            shared_memory: shared_memory.unwrap_or(config.shared_memory),
            connext_speaks_cyclone: dialect.unwrap_or(config.connext_speaks_cyclone),
            ..config
        })
    }

    fn apply_ros(&self, config: ParticipantConfig) -> Result<ParticipantConfig> {
        let domains = format!("a whole number from 0 to {MAX_DOMAIN}, with no leading zero");
        let domain = self.parse("ROS_DOMAIN_ID", &domains, |text| {
            // To rcl, a leading zero means octal: its nodes take 010 for domain 8.
            let most = if text.trim_start_matches('+').starts_with('0') { 7 } else { MAX_DOMAIN };
            text.parse().ok().filter(|domain| *domain <= most)
        })?;
        // As in rcl, ROS_LOCALHOST_ONLY wins over the two newer variables.
        let (range, static_peers) = if self.choice("ROS_LOCALHOST_ONLY", &SWITCH)? == Some(true) {
            (DiscoveryRange::Localhost, Vec::new())
        } else {
            (
                self.choice("ROS_AUTOMATIC_DISCOVERY_RANGE", &RANGES)?.unwrap_or(config.range),
                self.list("ROS_STATIC_PEERS")?.unwrap_or(config.static_peers),
            )
        };
        let domain = domain.unwrap_or(config.domain);
        Ok(ParticipantConfig { domain, range, static_peers, ..config })
    }
}

impl ParticipantConfig {
    /// The defaults, as the `PETREL_*` and `ROS_*` variables change them.
    pub fn from_environment() -> Result<Self> {
        Self::default().with_petrel_variables()?.with_ros_variables()
    }

    /// Applies the `PETREL_*` variables.
    pub fn with_petrel_variables(self) -> Result<Self> {
        PROCESS.apply_petrel(self)
    }

    /// Applies `ROS_DOMAIN_ID`, `ROS_AUTOMATIC_DISCOVERY_RANGE`, `ROS_STATIC_PEERS` and
    /// `ROS_LOCALHOST_ONLY`, for a program that has no ROS to read them.
    pub fn with_ros_variables(self) -> Result<Self> {
        PROCESS.apply_ros(self)
    }
}

/// Names the variable that a refused interface or peer came from, if it came from one.
pub(crate) fn blame_variable(error: StartError) -> Error {
    let (variable, item, accepts) = match &error {
        StartError::Interface(item) => ("PETREL_INTERFACES", item, "interface names and addresses"),
        StartError::Peer(item) => ("ROS_STATIC_PEERS", item, "host names and addresses"),
        _ => return error.into(),
    };
    match PROCESS.list(variable) {
        Ok(Some(items)) if items.contains(item) => {
            SettingError { variable, value: item.clone(), accepts: accepts.into() }.into()
        }
        _ => error.into(),
    }
}

/// The level that `PETREL_LOG` asks for. Petrel logs through the `log` crate, and leaves installing
/// a logger to the program.
pub fn log_level() -> Result<Option<LevelFilter>> {
    PROCESS.choice("PETREL_LOG", &LEVELS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::ffi::OsStringExt;

    fn read(pairs: &[(&str, &[u8])]) -> Result<ParticipantConfig> {
        let lookup = |name: &str| {
            pairs.iter().find(|pair| pair.0 == name).map(|pair| OsString::from_vec(pair.1.into()))
        };
        let variables = Variables(&lookup);
        variables.apply_ros(variables.apply_petrel(ParticipantConfig::default())?)
    }

    #[test]
    fn values_work_as_people_type_them() {
        let config = read(&[
            ("PETREL_INTERFACES", b" eth0, wlan0;10.0.0.2 \r"),
            ("PETREL_TRANSPORT", b" TCP6\r"),
            ("PETREL_SHARED_MEMORY", b"Off\r\n"),
            ("PETREL_CONNEXT_DIALECT", b" CYCLONE"),
            ("ROS_DOMAIN_ID", b" 42\r"),
            ("ROS_AUTOMATIC_DISCOVERY_RANGE", b"localhost "),
            ("ROS_STATIC_PEERS", b"arm.local; 10.0.0.3:7410;"),
        ])
        .unwrap();
        assert_eq!(config.interfaces, ["eth0", "wlan0", "10.0.0.2"]);
        assert_eq!(config.transport, Transport { ip: IpVersions::V6, tcp: true });
        assert!(!config.shared_memory && config.connext_speaks_cyclone);
        assert_eq!((config.domain, config.range), (42, DiscoveryRange::Localhost));
        assert_eq!(config.static_peers, ["arm.local", "10.0.0.3:7410"]);
    }

    #[test]
    fn a_rate_limit_names_its_topic_as_ros_or_dds_does() {
        let limits = |text| read(&[("PETREL_RATE_LIMITS", text)]).map(|config| config.rate_limits);
        let [scan, square] = &limits(b" /arm/scan = 4 Hz ;Square=0.5,\r").unwrap()[..] else {
            panic!("two limits");
        };
        assert_eq!((scan.separation.as_millis(), square.separation.as_millis()), (250, 2000));
        assert!(
            scan.covers("rt/arm/scan") && square.covers("Square") && square.covers("rt/Square")
        );
        assert!(!scan.covers("rt/scan") && !scan.covers("rq/arm/scan"));
        for bad in [&b"/scan"[..], b"/scan=0", b"/scan=-1", b"=5", b"/scan=fast", b"/scan=nan"] {
            assert_eq!(limits(bad).unwrap_err().variable, "PETREL_RATE_LIMITS");
        }
        assert!(limits(b"/scan=2 /odom=5").is_err() && limits(b"/scan=2,5").is_err());
    }

    #[test]
    fn a_blank_value_leaves_the_default() {
        let config = read(&[("PETREL_SHARED_MEMORY", b" \r"), ("ROS_DOMAIN_ID", b"")]).unwrap();
        assert_eq!((config.shared_memory, config.domain), (true, 0));
    }

    #[test]
    fn localhost_only_wins_when_it_is_on() {
        let with = |only: &'static [u8]| {
            let config = read(&[
                ("ROS_LOCALHOST_ONLY", only),
                ("ROS_AUTOMATIC_DISCOVERY_RANGE", b"SUBNET"),
                ("ROS_STATIC_PEERS", b"arm"),
            ]);
            config.map(|config| (config.range, config.static_peers.len()))
        };
        assert_eq!(with(b"1"), Ok((DiscoveryRange::Localhost, 0)));
        assert_eq!(with(b"0"), Ok((DiscoveryRange::Subnet, 1)));
    }

    #[test]
    fn a_bad_value_names_its_variable_and_what_that_accepts() {
        let message = |name, value| read(&[(name, value)]).err().unwrap().to_string();
        assert_eq!(
            message("PETREL_CONNEXT_DIALECT", &b"fast\x1b"[..]),
            r#"PETREL_CONNEXT_DIALECT holds "fast\u{1b}", but it accepts one of: standard, cyclone"#
        );
        for value in [&b"233"[..], b"-1", b"4 2", b"010", b"+010"] {
            assert!(message("ROS_DOMAIN_ID", value).contains("a whole number from 0 to 232"));
        }
        assert_eq!(read(&[("ROS_DOMAIN_ID", b"07")]).unwrap().domain, 7);
        assert!(message("PETREL_INTERFACES", b"eth\xff").starts_with("PETREL_INTERFACES holds"));
    }
}
