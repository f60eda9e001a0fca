//! Teams. The members of one agree on a slot, which is where their mailboxes for it lie.

use std::ffi::{c_int, c_long};
use std::sync::Arc;

use crate::collective::{Group, Links};
use crate::context;
use crate::failure::Routine;
use crate::handles::{INVALID, Table};
use crate::memory::Route;
use crate::runtime::Runtime;

pub const MAX_TEAMS: usize = 256;
pub const WORLD: usize = 1;
const SHARED: usize = 2;
const NUM_CONTEXTS: c_long = 1;

static TEAMS: Table<Team, MAX_TEAMS> = Table::new();

pub struct Team {
    /// The members' numbers in the world. They rise or fall throughout.
    pub pes: Arc<[u32]>,
    pub me: usize,
    pub links: Links,
    pub route: Route,
    config: Config,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Config {
    num_contexts: c_int,
}

impl Config {
    fn chosen(config: Option<&Self>, mask: c_long, routine: Routine) -> Self {
        match (mask & NUM_CONTEXTS, config) {
            (0, _) => Self::default(),
            (_, Some(config)) => *config,
            (_, None) => routine.fail("the mask names a field, but the configuration is null"),
        }
    }
}

impl Team {
    /// None if this PE is not among them.
    fn new(
        runtime: &'static Runtime,
        pes: Arc<[u32]>,
        slot: usize,
        config: Config,
    ) -> Option<Self> {
        let links = runtime.mailboxes.links_of_team(slot);
        Some(Self {
            me: position(&pes, runtime.me as u32)?,
            route: Route::new(&runtime.memory, &pes),
            pes,
            links,
            config,
        })
    }

    #[inline]
    pub fn get(handle: usize, routine: Routine) -> &'static Self {
        // SAFETY: a program may not use a team while it destroys it.
        unsafe { TEAMS.get(handle) }.unwrap_or_else(|| {
            Runtime::get(routine);
            routine.fail(match handle {
                INVALID => "the team is SHMEM_TEAM_INVALID",
                _ => "the team has been destroyed, or was never created",
            })
        })
    }

    #[inline]
    fn unless_invalid(handle: usize, routine: Routine) -> Option<&'static Self> {
        (handle != INVALID).then(|| Self::get(handle, routine))
    }

    /// Every member calls this, each with the members of the team that it is to join, if any. Teams
    /// that one call makes are disjoint, so they share a slot.
    fn split(&self, members: &[usize], config: Config, routine: Routine) -> Option<usize> {
        let (group, runtime) = (Group::of_team(self, routine), Runtime::get(routine));
        let joins = members.contains(&self.me);
        // Threads that split other teams may take a slot between the two agreements.
        for attempt in 0.. {
            let mut free = if joins { TEAMS.free_slots() } else { [true; MAX_TEAMS] };
            group.agree(&mut free);
            let count = free.iter().filter(|&&is_free| is_free).count();
            let choice = (attempt * self.links.slot()).checked_rem(count)?;
            let slot = (0..MAX_TEAMS).filter(|&slot| free[slot]).nth(choice)?;
            let claim = if joins { TEAMS.claim([slot]) } else { None };
            let mut is_claimed = [claim.is_some() == joins];
            group.agree(&mut is_claimed);
            if is_claimed[0] {
                let pes = members.iter().map(|&member| self.pes[member]).collect();
                let team = claim.zip(Self::new(runtime, pes, slot, config));
                return Some(team.map_or(INVALID, |(claim, team)| claim.fill(team)));
            }
        }
        None
    }
}

fn position(pes: &[u32], pe: u32) -> Option<usize> {
    let rises = pes.first() <= pes.last();
    pes.binary_search_by(|member| if rises { member.cmp(&pe) } else { pe.cmp(member) }).ok()
}

pub fn create_predefined(runtime: &'static Runtime) {
    TEAMS.start_over();
    let all = 0..runtime.size as u32;
    let near =
        all.clone().filter(|&pe| pe as usize == runtime.me || runtime.memory.maps(pe as usize));
    for (slot, pes) in [(WORLD, all.collect()), (SHARED, near.collect())] {
        let team = Team::new(runtime, pes, slot, Config::default());
        TEAMS.claim([slot]).zip(team).map(|(claim, team)| claim.fill(team));
    }
}

pub fn destroy_all() {
    for handle in TEAMS.handles() {
        // SAFETY: a program may not use a team while it finalizes.
        drop(unsafe { TEAMS.remove(handle) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_team_my_pe(team: usize, routine: Routine) -> c_int {
    match (team, Runtime::last()) {
        // Programs often ask after `shmem_finalize`.
        (WORLD, Some(runtime)) => runtime.me as c_int,
        _ => Team::unless_invalid(team, routine).map_or(-1, |team| team.me as c_int),
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_team_n_pes(team: usize, routine: Routine) -> c_int {
    match (team, Runtime::last()) {
        (WORLD, Some(runtime)) => runtime.size as c_int,
        _ => Team::unless_invalid(team, routine).map_or(-1, |team| team.pes.len() as c_int),
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_team_get_config(
    team: usize,
    mask: c_long,
    config: Option<&mut Config>,
    routine: Routine,
) -> c_int {
    match (Team::unless_invalid(team, routine), mask & NUM_CONTEXTS, config) {
        (Some(_), 0, _) => {}
        (Some(team), _, Some(config)) => *config = team.config,
        _ => return 1,
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn tws_team_translate_pe(from: usize, pe: c_int, to: usize, routine: Routine) -> c_int {
    let teams = Team::unless_invalid(from, routine).zip(Team::unless_invalid(to, routine));
    let found = teams.and_then(|(from, to)| position(&to.pes, *from.pes.get(pe as usize)?));
    found.map_or(-1, |pe| pe as c_int)
}

fn report(outcome: Option<()>, routine: Routine) -> c_int {
    if outcome.is_none() {
        let most = MAX_TEAMS - 1;
        let cause =
            format_args!("an argument is invalid, or a PE would have more than {most} teams");
        Runtime::get(routine).debug(routine, cause);
    }
    outcome.is_none().into()
}

fn cleared(team: Option<&mut usize>, routine: Routine) -> &mut usize {
    let team = team.unwrap_or_else(|| routine.fail("the pointer to the new team is null"));
    *team = INVALID;
    team
}

#[unsafe(no_mangle)]
extern "C" fn tws_team_split_strided(
    parent: usize,
    start: c_int,
    stride: c_int,
    size: c_int,
    config: Option<&Config>,
    mask: c_long,
    team: Option<&mut usize>,
    routine: Routine,
) -> c_int {
    let (config, team) = (Config::chosen(config, mask, routine), cleared(team, routine));
    let outcome = Team::unless_invalid(parent, routine).and_then(|parent| {
        let member = |index: c_int| {
            let member = i64::from(start) + i64::from(stride) * i64::from(index);
            usize::try_from(member).ok().filter(|&member| member < parent.pes.len())
        };
        (size == 1 || size > 1 && stride != 0).then_some(())?;
        let members: Vec<_> = (0..size).map(member).collect::<Option<_>>()?;
        parent.split(&members, config, routine).map(|handle| *team = handle)
    });
    report(outcome, routine)
}

#[unsafe(no_mangle)]
extern "C" fn tws_team_split_2d(
    parent: usize,
    width: c_int,
    row_config: Option<&Config>,
    row_mask: c_long,
    row: Option<&mut usize>,
    column_config: Option<&Config>,
    column_mask: c_long,
    column: Option<&mut usize>,
    routine: Routine,
) -> c_int {
    let (row, column) = (cleared(row, routine), cleared(column, routine));
    let outcome = Team::unless_invalid(parent, routine).filter(|_| width > 0).and_then(|parent| {
        let size = parent.pes.len();
        let width = size.min(width as usize);
        let (x, first) = (parent.me % width, parent.me / width * width);
        let members = Vec::from_iter(first..size.min(first + width));
        *row = parent.split(&members, Config::chosen(row_config, row_mask, routine), routine)?;
        let members = Vec::from_iter((x..size).step_by(width));
        let config = Config::chosen(column_config, column_mask, routine);
        let made = parent.split(&members, config, routine).map(|handle| *column = handle);
        if made.is_none() {
            tws_team_destroy(std::mem::replace(row, INVALID), routine);
        }
        made
    });
    report(outcome, routine)
}

#[unsafe(no_mangle)]
extern "C" fn tws_team_destroy(handle: usize, routine: Routine) {
    let Some(team) = Team::unless_invalid(handle, routine) else { return };
    if [WORLD, SHARED].contains(&handle) {
        routine.fail("a predefined team cannot be destroyed");
    }
    context::destroy_those_of(handle, routine);
    Group::of_team(team, routine).dissolve();
    // SAFETY: a program may not use a team while it destroys it.
    drop(unsafe { TEAMS.remove(handle) });
}
