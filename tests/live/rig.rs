//! A server on a policy directory of its own, whose cluster does what a test orders.

use std::any::Any;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use apportion_config::QueueConfig;
use apportion_core::policy::Slot;
use apportion_core::*;
use apportion_live::report::{Event, EventKind, SlotReport};
use apportion_live::{Cluster, Options, Server, StartUp, Status, Step, Timer, Waker};
use apportion_wasm::Runtime;
use tempfile::TempDir;

use crate::books::{Books, Entry, Job, cores};
use crate::load::Load;

/// Only a test that has failed waits so long.
const PATIENCE: Duration = Duration::from_secs(60);

/// What passes on the server's timer with each tick. It is enough to end a shadow's short rests.
const TICK: Duration = Duration::from_millis(5);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A test that measures the process must have it to itself.
static PROCESS: RwLock<()> = RwLock::new(());

/// What an order may change.
#[derive(Default)]
pub struct World {
    pub books: Books,
    pub load: Option<Load>,
    wants_pass: bool,
}

impl World {
    fn tick(&mut self, core: &mut Scheduler) {
        match &mut self.load {
            Some(load) => load.tick(&mut self.books, core),
            None => self.books.tick(core),
        }
    }
}

type Order = Box<dyn FnOnce(&mut World, &mut Scheduler) + Send>;

struct Obedient {
    world: World,
    orders: Receiver<Order>,
}

impl Cluster for Obedient {
    fn now(&self) -> Millis {
        self.world.books.now
    }

    /// `root.a` and `root.b`, and `root.dev` over `x` and `y`. Only `a` has a guarantee.
    fn configure(&mut self, core: &mut Scheduler, _: Option<&QueueConfig>) -> anyhow::Result<()> {
        let preemption = PreemptionRules { delay: 0, ..PreemptionRules::default() };
        let a = QueueSpec { guaranteed: cores(14), preemption, ..QueueSpec::named("a") };
        let children = ["x", "y"].map(QueueSpec::named).into();
        let dev = QueueSpec { children, ..QueueSpec::named("dev") };
        Ok(core.set_queues(&QueueSpec::root(vec![a, QueueSpec::named("b"), dev]))?)
    }

    fn step(&mut self, core: &mut Scheduler, outlook: Outlook) -> anyhow::Result<Step> {
        let world = &mut self.world;
        if outlook.wake_at.is_some_and(|at| at <= world.books.now) {
            return Ok(Step::Pass);
        }
        while let Ok(order) = self.orders.try_recv() {
            order(world, core);
            if std::mem::take(&mut world.wants_pass) {
                return Ok(Step::Pass);
            }
        }
        Ok(Step::Idle(Duration::MAX))
    }

    fn carry_out(
        &mut self,
        core: &mut Scheduler,
        decisions: &[Decision],
        _: &mut Vec<StartUp>,
    ) -> anyhow::Result<()> {
        decisions.iter().for_each(|decision| self.world.books.enter(decision));
        self.world.books.reconcile(core);
        Ok(())
    }

    fn activity(&self) -> &'static str {
        "testing"
    }
}

pub struct Rig {
    pub board: Arc<Status>,
    pub timer: Timer,
    directory: TempDir,
    server: Option<Server>,
    orders: Sender<Order>,
    waker: Waker,
    _turn: Box<dyn Any>,
}

impl Rig {
    /// With one node of eight cores. The case for placement brings others.
    pub fn new(policies_yaml: &str, files: &[(&str, Vec<u8>)]) -> Self {
        let turn = PROCESS.read().unwrap_or_else(PoisonError::into_inner);
        let rig = Self::start(policies_yaml, files, Box::new(turn));
        rig.act(|books, core| books.add_node(core, NodeSpec::new("node", cores(8))));
        rig
    }

    /// Each [`Self::tick`] brings more of the same seeded load.
    pub fn under_load(policies_yaml: &str, files: &[(&str, Vec<u8>)]) -> Self {
        let turn = PROCESS.read().unwrap_or_else(PoisonError::into_inner);
        Self::start(policies_yaml, files, Box::new(turn)).loaded()
    }

    /// No other rig runs meanwhile.
    pub fn alone_under_load(policies_yaml: &str, files: &[(&str, Vec<u8>)]) -> Self {
        let turn = PROCESS.write().unwrap_or_else(PoisonError::into_inner);
        Self::start(policies_yaml, files, Box::new(turn)).loaded()
    }

    fn loaded(self) -> Self {
        self.visit(|world, core| world.load = Some(Load::begin(&mut world.books, core)));
        self
    }

    fn start(policies_yaml: &str, files: &[(&str, Vec<u8>)], turn: Box<dyn Any>) -> Self {
        let directory = TempDir::new().unwrap();
        std::fs::write(directory.path().join("policies.yaml"), policies_yaml).unwrap();
        for (name, bytes) in files {
            std::fs::write(directory.path().join(name), bytes).unwrap();
        }
        let timer = Timer::by_hand();
        let options = Options {
            timer: timer.clone(),
            quiet: Duration::from_millis(1),
            ..Options::new(directory.path().into())
        };
        let ((orders, inbox), mut waker) = (channel(), None);
        let server = Server::start(options, RUNTIME.clone(), |its_waker, _, _| {
            waker = Some(its_waker);
            Ok(Box::new(Obedient { world: World::default(), orders: inbox }))
        });
        let (server, waker) = (server.unwrap(), waker.unwrap());
        Self {
            board: server.status(),
            timer,
            directory,
            server: Some(server),
            orders,
            waker,
            _turn: turn,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Moves the timer, and has the supervisor look at it without waiting for its next poll.
    pub fn advance(&self, time: Duration) {
        self.timer.advance(time);
        self.write(".nudge", "");
    }

    /// Returns once the server waits for a moment just so far ahead.
    #[track_caller]
    pub fn await_pause(&self, time: Duration) {
        self.until(|| self.timer.is_awaited_in(time).then_some(()));
    }

    /// The file arrives whole.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let draft = self.path(".draft");
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, self.path(name)).unwrap();
    }

    /// Runs on the scheduling thread, once no pass is due.
    pub fn order(&self, order: impl FnOnce(&mut World, &mut Scheduler) + Send + 'static) {
        _ = self.orders.send(Box::new(order));
        self.waker.wake();
    }

    /// The same, but waits for the result.
    pub fn visit<T: Send + 'static>(
        &self,
        visit: impl FnOnce(&mut World, &mut Scheduler) -> T + Send + 'static,
    ) -> T {
        let (reply, answer) = channel();
        self.order(move |world, core| _ = reply.send(visit(world, core)));
        answer.recv_timeout(PATIENCE).expect("the scheduling thread has stopped")
    }

    /// Returns what the pass after the change decides.
    pub fn act(
        &self,
        change: impl FnOnce(&mut Books, &mut Scheduler) + Send + 'static,
    ) -> Vec<Entry> {
        self.pass_after(|world, core| change(&mut world.books, core))
    }

    pub fn tick(&self) -> Vec<Entry> {
        self.timer.advance(TICK);
        self.pass_after(World::tick)
    }

    /// Each comes a second after the last, and one pass follows them all.
    pub fn submit<const N: usize>(&self, jobs: [Job; N]) -> Vec<Entry> {
        self.act(|books, core| {
            for job in jobs {
                books.tick(core);
                books.submit(core, job);
            }
        })
    }

    fn pass_after(
        &self,
        change: impl FnOnce(&mut World, &mut Scheduler) + Send + 'static,
    ) -> Vec<Entry> {
        self.visit(|world, core| {
            world.books.entries.clear();
            change(world, core);
            world.wants_pass = true;
        });
        self.take_entries()
    }

    /// What was decided since the last change or call.
    pub fn take_entries(&self) -> Vec<Entry> {
        self.visit(|world, _| std::mem::take(&mut world.books.entries))
    }

    pub fn slot(&self, slot: Slot) -> SlotReport {
        self.board.policies().remove(&slot).unwrap()
    }

    #[track_caller]
    pub fn await_slot(&self, slot: Slot, is_so: impl Fn(&SlotReport) -> bool) -> SlotReport {
        self.until(|| Some(self.slot(slot)).filter(&is_so))
    }

    /// Those still on the board, oldest first.
    pub fn events(&self, slot: Slot, kind: EventKind) -> Vec<Arc<Event>> {
        let (subject, events) = (slot.to_string(), self.board.events().into_iter().rev());
        events.filter(|event| event.kind == kind && event.subject == subject).collect()
    }

    #[track_caller]
    pub fn until<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            if let Some(found) = look() {
                return found;
            }
            std::thread::sleep(Duration::from_millis(3));
        }
        let events: Vec<_> = self.board.events().into_iter().take(10).collect();
        panic!("it never happened: {:#?} after {events:#?}", self.board.policies());
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let server = self.server.take().unwrap();
        server.stopper().stop();
        let outcome = server.wait();
        // A shadow's thread ends only after its rest.
        self.timer.advance(PATIENCE);
        assert!(outcome.is_ok() || std::thread::panicking(), "{outcome:?}");
    }
}
