//! The three ways in which the ranks get together: started here, by a launcher, or on two sides.

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tagwire::{Bootstrap, Engine, Progress, Rendezvous, Settings};
use tagwire_microbench::machine::Cores;
use tagwire_microbench::{Roles, Shape, Team};

use super::Args;
use crate::launcher::{Job, cores};
use crate::two_sides;

/// How long a rank has to notice that another has failed.
const GRACE: Duration = Duration::from_secs(2);

/// Every launcher that the engine knows sets one of these in its ranks.
const SIGNS_OF_A_JOB: [&str; 10] = [
    "TAGWIRE_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "PMI_PORT",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "FLUX_TASK_RANK",
    "SLURM_STEP_NUM_TASKS",
];

/// Joins the job that this process was started in, unless it is alone in it.
pub fn join_job(args: &Args, settings: Settings) -> Result<Option<Team>> {
    if SIGNS_OF_A_JOB.iter().all(|name| env::var_os(name).is_none()) {
        return Ok(None);
    }
    let engine = Engine::start_with(fitted(settings, args.shape, args.progress.as_deref())?)?;
    let size = engine.size();
    if size == 1 {
        return Ok(None);
    }
    ensure!(
        args.ranks.is_none_or(|ranks| ranks == size),
        "--ranks differs from the job's {size} ranks"
    );
    Ok(Some(Team::new(engine, 0, args.shape)?))
}

/// Runs this program once for each rank, with the same arguments.
pub fn start_here(args: &Args) -> Result<ExitCode> {
    let mut command = vec![env::current_exe()?.into(), "bench-rank".into()];
    command.extend(env::args_os().skip_while(|argument| argument != "bench").skip(1));
    Job { ranks: args.ranks_to_start(), no_bind: true, grace: GRACE, command }.run_orderly()
}

/// As one of the ranks of [`start_here`]. Idle ranks take no cores from the others.
pub fn join_here(args: &Args) -> Result<Team> {
    let rank: usize =
        env::var("TAGWIRE_RANK").context("this is for `tagwire bench` to start")?.parse()?;
    let mut settings = fitted(args.hardware.settings()?, args.shape, args.progress.as_deref())?;
    let active: Vec<_> =
        Roles::new(args.ranks_to_start(), 0, args.shape.senders)?.active().collect();
    let Cores(all) = args.hardware.cores.clone().map_or_else(Cores::allowed, Ok)?;
    // With too few, the threads of each rank spread over all, since the target's may well sleep.
    let is_short = args.shape.threads > 1 && all.len() < active.len() * args.shape.threads;
    match active.iter().position(|&other| other == rank) {
        None => settings.progress = Progress::Caller,
        Some(_) if is_short => {}
        Some(place) => Cores(cores::share(&all, place, active.len()).to_vec()).confine()?,
    }
    Team::new(Engine::start_with(settings)?, 0, args.shape)
}

/// The listener takes the connector's shape and progress mode.
pub fn join_sides(args: &Args, mut rendezvous: Rendezvous, settings: Settings) -> Result<Team> {
    let wishes = rendezvous.allgather(&serde_json::to_vec(&(args.shape, &args.progress))?)?;
    let parse = |bytes: &Vec<u8>| serde_json::from_slice::<(Shape, Option<String>)>(bytes);
    let wishes = wishes.iter().map(parse).collect::<Result<Vec<_>, _>>();
    let wishes = wishes
        .context("cannot understand the other side; are both the same version of tagwire?")?;
    let (shape, progress) = &wishes[two_sides::CONNECTOR];
    let settings = fitted(settings, *shape, progress.as_deref())?;
    Team::new(two_sides::join(rendezvous, settings)?, two_sides::CONNECTOR, *shape)
}

fn fitted(mut settings: Settings, shape: Shape, progress: Option<&str>) -> Result<Settings> {
    shape.fit(&mut settings);
    progress.map_or(Ok(()), |progress| settings.set("progress", progress))?;
    Ok(settings)
}
