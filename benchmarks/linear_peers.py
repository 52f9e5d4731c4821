"""Other linear solvers, at C = 1 without an intercept.

Each is a function of (X, y, tol) that returns the weights, a row for each output. Input is
converted outside the timing where a peer's Python wrapper would be slow at it.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import snapml
from liblinear import liblinear, liblinearutil
from sklearn import svm

THREADS = len(os.sched_getaffinity(0))
LIBLINEAR_SOLVERS = {"squared_hinge": {"dual": 1, "Newton": 2}, "hinge": {"dual": 3}}


def peers(X, y, loss):
    """Map each peer's name to a function of its tolerance."""
    problem = liblinear.problem(y.astype(float), X.copy())
    classes = y.max() + 1
    if loss == "ranking":
        return {
            "LIBLINEAR": lambda tol: by_label(liblinearutil.train(problem, f"-q -s 4 -e {tol}")),
            "scikit-learn": partial(scikit_learn, X, y, multi_class="crammer_singer"),
        }
    found = {"scikit-learn": partial(scikit_learn, X, y, loss=loss, dual=True)}
    for name, solver in LIBLINEAR_SOLVERS[loss].items():
        found[f"LIBLINEAR {name}"] = partial(a_class_a_thread, problem, y, f"-s {solver}")
        if classes == 2:
            options = f"-s {solver} -m {THREADS}"
            found[f"LIBLINEAR {name}, threaded"] = partial(a_class_a_thread, problem, y, options)
    if classes == 2:
        for dtype in (np.float32, np.float64):
            found[f"Snap ML {dtype.__name__}"] = partial(snap_ml, X.astype(dtype), y, loss)
    return found


def weights_of(model):
    outputs = 1 if model.nr_class == 2 else model.nr_class
    return np.ctypeslib.as_array(model.w, (model.nr_feature, outputs)).T.copy()


def by_label(model):
    return weights_of(model)[np.argsort(model.get_labels())]


def a_class_a_thread(problem, y, options, tol):
    def train(positive):
        own = problem.copy()
        signs = np.where(y == positive, 1.0, -1.0)
        own.y = signs.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
        model = liblinearutil.train(own, f"-q {options} -e {tol}")
        return weights_of(model)[0] * model.get_labels()[0]

    with ThreadPoolExecutor(THREADS) as pool:
        return np.array(list(pool.map(train, [1] if y.max() == 1 else range(y.max() + 1))))


def scikit_learn(X, y, tol, **settings):
    return svm.LinearSVC(fit_intercept=False, tol=tol, random_state=0, **settings).fit(X, y).coef_


def snap_ml(X, y, loss, tol):
    model = snapml.SupportVectorMachine(regularizer=1, loss=loss, tol=tol, n_jobs=THREADS)
    return np.atleast_2d(model.fit(X, y).coef_)
