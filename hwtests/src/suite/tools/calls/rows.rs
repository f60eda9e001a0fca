//! The real calls behind each row of the table. Those that are refused must not allocate.

use std::sync::Mutex;

use tagwire::tool::{
    Call, Category, ControlVariable, Event, EventType, PerformanceVariable, Registration, Safety,
    Session, Tools, VariableHandle, control_variables,
};
use tagwire::{Engine, Error, Inbox, Key, Refused, Region, RegionOptions, Result};

/// What the calls are made on.
pub struct Kit {
    engine: Engine,
    inbox: Inbox,
    region: Region,
    tools: Tools,
    session: Session,
    handle: VariableHandle,
    registration: Registration,
    key: Key<()>,
    /// To be freed where a new one is refused.
    spares: Mutex<(Option<Session>, Option<VariableHandle>, Option<Registration>)>,
}

type Note<'a> = &'a mut dyn FnMut(Result<()>);

impl Kit {
    pub fn new(engine: &Engine) -> Result<Self> {
        let (tools, puts) = (engine.tools(), PerformanceVariable::find("put_operations")?);
        let (session, leave) = (tools.session()?, EventType::find("leave")?);
        let spares = (tools.session().ok(), session.handle(puts).ok(), tools.register(leave).ok());
        Ok(Self {
            engine: engine.clone(),
            inbox: engine.inbox(0)?,
            region: engine.allocate(8)?,
            handle: session.handle(puts)?,
            registration: tools.register(leave)?,
            key: Key::new(|(), _| ()),
            spares: Mutex::new(spares),
            session,
            tools,
        })
    }

    /// Gives `note` the outcome of each call of the row.
    pub fn attempt(&self, call: Call, event: Option<&mut Event<'_>>, note: Note<'_>) -> Result<()> {
        let Self { engine, tools, session, handle, registration, .. } = self;
        let (mut spares, mut none) = (self.spares.try_lock().ok(), (None, None, None));
        let spares = spares.as_deref_mut().unwrap_or(&mut none);
        let rewrite = |variable| tools.write_control(variable, tools.read_control(variable));
        match call {
            Call::ReadEvent => event.into_iter().for_each(|event| {
                assert!(event.field(0).is_some() && event.timestamp() <= tools.now());
                note(tools.source(event.source()).map(drop));
            }),
            Call::DescribeEvents => {
                note(EventType::find("post")?.field_index("tag").map(drop));
                note(tools.source(tools.source_count() - 1).map(drop));
                assert!(EventType::find("nonsense").is_err() && tools.source(usize::MAX).is_err());
            }
            Call::DescribeVariables => {
                note(PerformanceVariable::find("doorbells").map(drop));
                note(ControlVariable::find("device").map(|found| _ = found.default_value()));
            }
            Call::DescribeCategories => {
                note(
                    Category::find("memory").map(|found| assert!(found.event_types().count() > 0)),
                );
            }
            Call::ReadControl => control_variables().iter().for_each(|variable| {
                assert_eq!(tools.read_control(variable), variable.read(engine.settings()));
                note(Ok(()));
            }),
            Call::ReadPerformance => {
                note(handle.read().and(handle.reset()).and(handle.total()).map(drop))
            }
            Call::StartHandle => {
                [handle.stop(), session.stop(), session.reset(), handle.start(), session.start()]
                    .into_iter()
                    .for_each(note);
            }
            Call::CreateSession => free(tools.session(), &mut spares.0, Session::free, note),
            Call::CreateHandle => {
                free(session.handle(handle.variable()), &mut spares.1, VariableHandle::free, note);
            }
            Call::GetHints => note(registration.hints().map(drop)),
            Call::SetHints => note(registration.set_hint("key", "value")),
            Call::SetDroppedHandler => note(registration.set_dropped_handler(|_| ())),
            Call::Register => {
                note(registration.set_callback(Safety::None, |_| ()));
                note(registration.remove_callback(Safety::None));
                note(registration.detach());
                note(registration.attach());
                let new = tools.register(EventType::find("post")?);
                free(new, &mut spares.2, |registration| registration.free(|| ()), note);
            }
            Call::SetAttribute => {
                if let Some(mut request) = event.and_then(Event::request) {
                    note(request.set_attribute(&self.key, ()).map_err(Error::from));
                }
            }
            Call::WriteLocalControl => note(rewrite(ControlVariable::find("huge_pages")?)),
            Call::WriteOtherControl => {
                for name in ["peer_timeout", "send_depth", "max_ranks"] {
                    note(rewrite(ControlVariable::find(name)?));
                }
            }
            Call::UseEngine => {
                note(engine.context().map(drop));
                note(engine.allocate(8).map(drop));
                note(
                    engine
                        .register(Vec::new(), RegionOptions::default())
                        .map(drop)
                        .map_err(Error::from),
                );
                note(engine.import(self.region.handle()).map(drop));
                note(engine.barrier(()));
                note(self.inbox.progress().map(drop));
                if call.permit().is_err() {
                    note(engine.end_job(1));
                }
            }
            _ => panic!("no test for {call:?}"),
        }
        Ok(())
    }
}

fn free<T>(
    new: Result<T>,
    spare: &mut Option<T>,
    free: impl FnOnce(T) -> Result<(), Refused<T>>,
    note: Note<'_>,
) {
    note(new.as_ref().map(drop).map_err(Error::clone));
    if let Some(victim) = new.ok().or_else(|| spare.take()) {
        note(free(victim).map_err(|Refused { error, value }| {
            *spare = Some(value);
            error
        }));
    }
}
