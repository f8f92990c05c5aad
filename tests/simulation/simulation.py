"""One seeded schedule: a storm of faults, then calm, then the promises are checked against what really ran.

To replay one with its log: python -m tests.simulation SEED
"""

import asyncio
import logging
import random
from unittest.mock import patch

from kubedag.engine.ledger import OPERATOR
from kubedag.local.store import MemoryStore
from kubedag.model.kinds import BACKFILL, DAG_RUN
from kubedag.model.names import split_key
from kubedag.model.settings import Settings
from kubedag.reconcile import pages
from kubedag.reconcile.records import RunRecord
from tests.simulation.effects import broken_effects
from tests.simulation.loop import VirtualLoop
from tests.simulation.node import Node
from tests.simulation.people import SLOTS, People
from tests.simulation.replica import DOUBT, Replica

log = logging.getLogger("kubedag.simulation")

CAP = 4
PATIENCE_SECONDS = 900


class _Errors(logging.Handler):
    def __init__(self, broken):
        super().__init__(logging.ERROR)
        self._broken = broken

    def emit(self, record):
        self._broken.append(f"error: {record.getMessage()}: {getattr(record, 'error', '')}")


class Simulation:
    def __init__(self, seed, loop):
        self.pick, self.loop = random.Random(seed), loop
        self.store = MemoryStore(loop)
        self.store.on_change = self._changed
        self.node = Node(self.store, loop, self.pick, self._value_for, self._started)
        self.people = People(self)
        self.settings = Settings.model_validate(
            {"maxActiveTasks": CAP, "retention": {"pods": self.pick.choice([0, 100])}}
        )
        self.stormy = True
        self.broken = []
        self._fault_rate = self.pick.choice([0, 0.03, 0.1, 0.2])
        self._replicas = []
        self._background = set()

    def is_faulty(self, weight=1.0):
        return self.stormy and self.pick.random() < self._fault_rate * weight

    def spawn(self, work):
        task = self.loop.create_task(work)
        self._background.add(task)
        task.add_done_callback(lambda done: (self._background.discard(done), done.cancelled() or done.exception()))
        return task

    async def depose(self, replica, delay):
        """A crash, or a freeze past the lease after which the old leader goes on thinking for a while."""
        await asyncio.sleep(delay)
        if not replica.leading:
            return
        log.info("the leader is deposed")
        replica.leading = False
        if self.pick.random() < 0.6:
            await replica.controller.stop()
        await asyncio.sleep(self.pick.choice([0, 1, 10]))
        self._replicas.append(Replica(self))
        await asyncio.sleep(15)
        await replica.controller.stop()
        self._replicas.remove(replica)

    def _value_for(self, key):
        """Right for the current definition, as a rule; sometimes too large to sit beside the state."""
        task = next((each for each in self.people.spec["tasks"] if each["id"] == split_key(key)[0]), {})
        if task.get("role") == "branch":
            children = [each["id"] for each in self.people.spec["tasks"] if task["id"] in each["dependsOn"]]
            return self.pick.sample(children, self.pick.randint(0, len(children)))
        return [f"{len(self.node.executions)}{'x' * self.pick.choice([0, 40])}"] * self.pick.randint(0, 3)

    def _started(self, new):
        log.info("%s starts", new)
        running = [each for each in self.node.executions if each.running]
        for other in self.node.executions[:-1]:
            if (other.run, other.key) == (new.run, new.key) and (other.running or other.try_number == new.try_number):
                self.broken.append(f"twice: {new} after {other}")
        alive = {run["metadata"]["uid"] for run in self.people.runs()}
        # A run's last create can land after the run is deleted. That pod is stopped as soon as it is seen.
        running = [each for each in running if each.run in alive and not each.report]
        if len(running) > CAP or sum(each.slots for each in running) > SLOTS:
            self.broken.append(f"overfilled: {running}")

    def tell(self, kind, body, deleted):
        log.debug("%s %s", kind.name, "deleted" if deleted else body.get("status") or body["metadata"]["name"])
        for replica in self._replicas:
            replica.hear(kind, body, deleted)

    def _changed(self, kind, body, deleted):
        self.tell(kind, body, deleted)
        if kind is DAG_RUN and not deleted:
            self._check_tasks(body.get("status", {}).get("tasks", {}))

    def _check_tasks(self, tasks):
        for key, task in tasks.items():
            if task.get("reason") in ("PodLost", "PodNotOurs"):
                self.broken.append(f"lost: {key} is {task}")
            if task["state"] == "success" and "pod" in task and task.get("reason") != "Marked":
                ran = [each for each in self.node.executions if each.pod == task["pod"]]
                if not any(each.finished_its_work for each in ran):
                    self.broken.append(f"falsely green: {key} is {task} after {ran}")

    async def run(self):
        await self.people.arrive()
        self._replicas.append(Replica(self))
        for _ in range(self.pick.randint(0, 8)):
            await asyncio.sleep(self.pick.choice([0.05, 1, 3, 6]))
            await self.people.do_something()
        await asyncio.sleep(self.pick.uniform(0, 25))
        self.stormy = False
        await self.people.leave()
        await asyncio.sleep(45)  # late requests land, and the schedule runs out
        while (unfinished := self._unfinished()) and self.loop.time() < PATIENCE_SECONDS:  # noqa: ASYNC110
            await asyncio.sleep(DOUBT.total_seconds())
        self.broken += [f"stuck: {each}" for each in unfinished]
        self.node.raise_errors()
        if not unfinished:
            await self._check_the_end()
        for replica in self._replicas:
            await replica.controller.stop()

    def _unfinished(self):
        runs = [run for run in self.people.runs() if not RunRecord.of(run).settled]
        backfills = [body for key, body in self.store.objects.items() if key[0] is BACKFILL]
        backfills = [each for each in backfills if each.get("status", {}).get("state") not in ("success", "failed")]
        slots = self._replicas[-1].controller.shared.ledger.used(OPERATOR)
        return [*runs, *backfills, *(pod for pod in self.node.pods() if pod.held), *[f"{slots} slots"] * bool(slots)]

    async def _check_the_end(self):
        dates = sorted(
            run["status"]["logicalDate"] for run in self.people.runs("dag") if "logicalDate" in run["status"]
        )
        if len(set(dates)) != len(dates) or len(dates) != (3 if "schedule" in self.people.spec else 0):
            self.broken.append(f"lost or twice: the scheduled dates are {dates}")
        try:
            folded = [await pages.fold(self.store, run) for run in self.people.runs()]
        except pages.PageLost as error:
            self.broken.append(f"lost: {error}")
            return
        self.broken += broken_effects(self, folded)
        for run in folded:
            status, uid = run["status"], run["metadata"]["uid"]
            tasks, asked = status.get("tasks", {}), [each["id"] for each in run["spec"].get("requests", ())]
            self._check_tasks(tasks)
            if [each["id"] for each in status.get("requests", ())] != asked:
                self.broken.append(f"lost or twice: the requests {asked} became {status.get('requests')}")
            for each in self.node.executions if not asked else ():
                task = tasks.get(each.key, {})
                kept = task.get("pod") == each.pod and task.get("xcom") == {"return_value": each.value}
                refused = {
                    past.get("reason") for past in (task, *task.get("history", ())) if past.get("pod") == each.pod
                }
                fair = refused & {"ExecutionTimeout", "InvalidBranch"} or (each.disturbed and not kept)
                if each.run == uid and each.key[0] != "@" and each.finished_its_work and not kept and not fair:
                    self.broken.append(f"lost: {each} became {task}")


def simulate(seed):
    """Returns the finished Simulation. Its `broken` lists the promises that did not hold."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        simulation = Simulation(seed, runner.get_loop())
        errors, logger = _Errors(simulation.broken), logging.getLogger("kubedag")
        runner.get_loop().set_exception_handler(lambda _, context: simulation.broken.append(f"error: {context}"))
        logger.addHandler(errors)
        # Small pages, so that small runs meet them.
        with (
            patch.object(pages, "FIRST_PAGE_ENTRIES", simulation.pick.choice([2, 128])),
            patch("kubedag.engine.values.INLINE_BYTES", 100),
        ):
            try:
                runner.run(simulation.run())
            finally:
                logger.removeHandler(errors)
    return simulation
