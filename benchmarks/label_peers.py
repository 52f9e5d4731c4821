"""PECOS and Omikuji at their defaults. They need an older Python and NumPy, so this is a script.

Usage: label_peers.py PEER FOLDER. The folder holds X.npz, Y.npz and X_test.npz. The seconds and
sizes are printed as JSON, and each test row's five best labels go to top.npy.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from scipy import sparse
from timing import best_time

SINGLES = 500


def peak_bytes():
    return 1000 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def pecos(X, Y, X_test, folder):
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    def fit():
        chain = Indexer.gen(LabelEmbeddingFactory.create(Y, X, method="pifa"))
        return XLinearModel.train(X, Y, C=chain)

    seconds, model = best_time(fit)
    peak = peak_bytes()
    model.save(str(folder))
    model = XLinearModel.load(str(folder), is_predict_only=True)  # its fastest form
    batch, scores = best_time(lambda: model.predict(X_test, only_topk=5))
    rows = [X_test[i] for i in range(SINGLES)]
    single, _ = best_time(lambda: [model.predict(row, only_topk=5, threads=1) for row in rows])
    top = [row.indices[np.argsort(-row.data)] for row in scores]
    return seconds, peak, batch, single, top


def omikuji(X, Y, X_test, folder):
    import omikuji

    with (path := folder.with_name("rows.txt")).open("w") as file:
        print(*X.shape, Y.shape[1], file=file)
        for row, labels in zip(X, Y, strict=True):
            cells = (f"{j}:{value:.6g}" for j, value in zip(row.indices, row.data, strict=True))
            print(",".join(map(str, labels.indices)), *cells, file=file)
    settings = omikuji.Model.default_hyper_param()
    seconds, model = best_time(lambda: omikuji.Model.train_on_data(str(path), settings))
    peak = peak_bytes()
    model.save(str(folder))
    model.densify_weights(0.1)
    rows = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X_test]
    batch, top = best_time(lambda: [model.predict(row, top_k=5) for row in rows])
    return seconds, peak, batch, batch * SINGLES / len(rows), [[k for k, _ in own] for own in top]


if __name__ == "__main__":
    peer, folder = sys.argv[1], Path(sys.argv[2])
    data = (sparse.csr_matrix(sparse.load_npz(folder / f"{n}.npz")) for n in ("X", "Y", "X_test"))
    data = [matrix.astype(np.float32).sorted_indices() for matrix in data]
    fit, peak, batch, single, top = {"pecos": pecos, "omikuji": omikuji}[peer](*data, folder / peer)
    np.save(folder / "top.npy", [[*own, *[-1] * (5 - len(own))] for own in top])
    size = sum(path.stat().st_size for path in (folder / peer).rglob("*") if path.is_file())
    figures = {"fit": fit, "batch": batch, "single": single / SINGLES}
    print(json.dumps(figures | {"peak": peak, "file": size}))
