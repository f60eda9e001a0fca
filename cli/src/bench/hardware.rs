//! The flags that each side of a benchmark chooses for itself: its device, its pages and its cores.

use tagwire::Settings;
use tagwire_microbench::machine::Cores;

use crate::transport::TransportFlag;

#[derive(clap::Args)]
pub struct Hardware {
    #[command(flatten)]
    transport: TransportFlag,

    /// The RDMA device [default: TAGWIRE_DEVICE, or the nearest active one]
    #[arg(long, value_name = "NAME", value_parser = setting("device"))]
    device: Option<String>,

    /// The device's port [default: TAGWIRE_PORT, or the first active one]
    #[arg(long, value_name = "N", value_parser = setting("port"))]
    port: Option<String>,

    /// The entry of the port's GID table [default: TAGWIRE_GID_INDEX, or the best]
    #[arg(long, value_name = "N", value_parser = setting("gid_index"))]
    gid_index: Option<String>,

    /// An upper bound for the path MTU [default: TAGWIRE_MTU, or the ports']
    #[arg(long, value_name = "BYTES", value_parser = setting("mtu"))]
    mtu: Option<String>,

    /// The most bytes to send inside a work request [default: TAGWIRE_INLINE_LIMIT, or 220]
    #[arg(long, value_name = "BYTES", value_parser = setting("inline_limit"))]
    inline: Option<String>,

    /// Try huge pages for large buffers [default: TAGWIRE_HUGE_PAGES, or on]
    #[arg(long, value_name = "on|off", value_parser = setting("huge_pages"))]
    huge_pages: Option<String>,

    /// The cores to run on, as in 2,4-5. Ranks that are started here share them out: the senders first, then the target
    #[arg(long, value_name = "LIST")]
    pub cores: Option<Cores>,
}

impl Hardware {
    /// The environment's settings, with the flags taking precedence.
    pub fn settings(&self) -> tagwire::Result<Settings> {
        let mut settings = self.transport.settings()?;
        let device_flags = self.device_flags().map(|(_, name, value)| (name, value));
        for (name, value) in device_flags.chain(self.huge_pages.iter().map(|it| ("huge_pages", it)))
        {
            settings.set(name, value)?;
        }
        Ok(settings)
    }

    /// Those that were given and mean nothing on shared memory, with their settings and values.
    pub fn device_flags(&self) -> impl Iterator<Item = (&'static str, &'static str, &String)> {
        let flags = [
            ("--device", "device", &self.device),
            ("--port", "port", &self.port),
            ("--gid-index", "gid_index", &self.gid_index),
            ("--mtu", "mtu", &self.mtu),
            ("--inline", "inline_limit", &self.inline),
        ];
        flags.into_iter().filter_map(|(flag, name, value)| Some((flag, name, value.as_ref()?)))
    }
}

/// Accepts what the engine does for this setting.
fn setting(name: &'static str) -> impl Fn(&str) -> tagwire::Result<String> + Clone {
    move |text| Settings::default().set(name, text).map(|()| text.to_owned())
}
