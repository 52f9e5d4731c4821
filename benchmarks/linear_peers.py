"""Other linear solvers, and how long they take to come within 1e-3 of the optimum.

A peer is a function of its tolerance that returns the weights, a row for each output. There is no
intercept, since the peers penalise theirs. LIBLINEAR's input is converted outside its timing.
"""

import ctypes
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from liblinear import liblinear, liblinearutil
from scipy import sparse
from sklearn import svm
from timing import best_time

try:
    import snapml
except ImportError:  # It has no build for Python 3.14 yet.
    snapml = None

import softmargin

THREADS = len(os.sched_getaffinity(0))
TOLERANCES = [3, 1, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.01, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8]
EPSILON = 0.1
LIBLINEAR_SOLVERS = {
    "squared_hinge": {"Newton": 2, "dual": 1},
    "hinge": {"dual": 3},
    "ranking": {"ranking": 4},
    "l1": {"L1": 5},
    "epsilon_insensitive": {"dual": 13},
    "squared_epsilon_insensitive": {"Newton": 11, "dual": 12},
}


@dataclass
class Problem:
    X: object
    y: np.ndarray  # targets, or classes from 0
    loss: str  # a key of LIBLINEAR_SOLVERS
    C: float = 1
    weights: np.ndarray | None = None

    @property
    def is_regression(self):
        return self.loss.endswith("insensitive")

    def fit(self, library=softmargin, **settings):
        settings |= {
            "ranking": {"multi_class": "crammer_singer"},
            "l1": {"penalty": "l1"},
        }.get(self.loss, {"loss": self.loss})
        if self.is_regression:
            model = library.LinearSVR(C=self.C, epsilon=EPSILON, **settings)
        else:
            model = library.LinearSVC(C=self.C, **settings)
        return model.fit(self.X, self.y, sample_weight=self.weights)

    def objectives(self, coef):
        """One for each machine."""
        coef = np.atleast_2d(coef).astype(np.float64)
        scores, y = self.X @ coef.T, self.y[:, None]
        penalties = (abs(coef) if self.loss == "l1" else coef**2 / 2).sum(axis=1)
        own = y == (np.arange(len(coef)) if len(coef) > 1 else 1)
        if self.is_regression:
            slacks = np.maximum(0, abs(y - scores) - EPSILON)
        elif self.loss == "ranking":
            slacks = ((scores + ~own).max(axis=1) - scores[own])[:, None]
            penalties = penalties.sum()
        else:
            slacks = np.maximum(0, 1 - np.where(own, scores, -scores))
        losses = slacks**2 if self.loss.startswith(("squared", "l1")) else slacks
        return penalties + self.C * np.average(losses, 0, self.weights) * self.total_weight

    @property
    def total_weight(self):
        return len(self.y) if self.weights is None else self.weights.sum()

    @cached_property
    def for_liblinear(self):
        return liblinear.problem(
            self.y.astype(float), sparse.csr_matrix(self.X, dtype=float, copy=True)
        )

    def peers(self):
        found = {}
        is_lone = self.is_regression or self.y.max() == 1
        for name, solver in LIBLINEAR_SOLVERS[self.loss].items():
            if self.weights is None:  # Only scikit-learn's copy of LIBLINEAR takes them.
                train = partial(self.liblinear, self.for_liblinear, f"-s {solver}")
                if is_lone and solver in (1, 2, 3, 5, 11):
                    found[f"LIBLINEAR {name}, threaded"] = partial(train, THREADS)
                found[f"LIBLINEAR {name}"] = partial(train, 1)
            found[f"scikit-learn {name}"] = partial(self.scikit_learn, name == "dual")
        if snapml and is_lone and self.loss.endswith("hinge") and self.weights is None:
            for dtype in ("float32", "float64"):
                found[f"Snap ML {dtype}"] = partial(self.snap_ml, self.X.astype(dtype, copy=False))
        return found

    def liblinear(self, problem, solver, threads, tol):
        """One-against-all machines get a thread each, which is LIBLINEAR's fastest form."""
        options = f"-q {solver} -c {self.C} -p {EPSILON} -e {tol}"
        options += f" -m {threads}" * (threads > 1)

        def train(positive):
            own = problem.copy()
            signs = np.where(self.y == positive, 1.0, -1.0)
            own.y = signs.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
            model = liblinearutil.train(own, options)
            return weights_of(model)[0] * model.get_labels()[0]

        if self.is_regression:
            return weights_of(liblinearutil.train(problem, options))
        if self.loss == "ranking":
            model = liblinearutil.train(problem, options)
            return weights_of(model)[np.argsort(model.get_labels())]
        with ThreadPoolExecutor(THREADS) as pool:
            positives = [1] if self.y.max() == 1 else range(self.y.max() + 1)
            return np.array(list(pool.map(train, positives)))

    def scikit_learn(self, dual, tol):
        limits = {"tol": tol, "max_iter": 10**6, "random_state": 0}
        return self.fit(svm, fit_intercept=False, dual=dual, **limits).coef_

    def snap_ml(self, X, tol):
        model = snapml.SupportVectorMachine(
            regularizer=1 / self.C, loss=self.loss, tol=tol, n_jobs=THREADS
        )
        return model.fit(X, self.y).coef_

    def time_peers(self, good_enough, patience, handicap=0):
        """Map each peer that is good enough within `patience` to its seconds.

        Later peers are given less time, as the race is for the fastest. `handicap` is what the
        caller will add to LIBLINEAR's times.
        """
        times = {}
        for name, peer in self.peers().items():
            if seconds := self.time_peer(peer, good_enough, patience):
                times[name] = seconds
                patience = min(patience, 1.5 * (seconds + handicap * ("LIBLINEAR" in name)))
        return times

    def time_peer(self, peer, good_enough, patience):
        """At its loosest tolerance that suffices. A process of its own lets us stop it."""
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()

        def climb():
            for tol in TOLERANCES:
                theirs.send("started")
                coef = peer(tol)
                theirs.send("ended")
                if (self.objectives(coef) <= good_enough).all():
                    return theirs.send(best_time(partial(peer, tol), patience=1)[0])
            return theirs.send(None)

        process = context.Process(target=climb)
        process.start()
        theirs.close()
        # A first run in a new process pays for its pages and threads.
        while (news := ours.recv()) == "started" and ours.poll(patience + 0.05):
            ours.recv()
        process.kill()
        process.join()
        return None if news == "started" else news


def weights_of(model):
    outputs = 1 if model.nr_class == 2 else model.nr_class
    return np.ctypeslib.as_array(model.w, (model.nr_feature, outputs)).T.copy()
