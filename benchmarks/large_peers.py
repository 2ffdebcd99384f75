"""One logit fit in Spark or in H2O, on all cores of this machine. It prints the seconds and the deviance.

They run in an environment of their own, and listen on loopback only.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path


def spark(columns: list[str], categorical: list[str]) -> Callable[[str], float]:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.ml.feature import RFormula
    from pyspark.ml.regression import GeneralizedLinearRegression
    from pyspark.sql import SparkSession

    settings = {"spark.driver.memory": "12g", "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()

    def fit(path: str) -> float:
        loans = session.read.parquet(path).select(*columns, "default")
        encoder = RFormula(formula="default ~ " + " + ".join(columns)).fit(loans)
        design = encoder.transform(loans).select("features", "label").cache()
        summary = GeneralizedLinearRegression(family="binomial").fit(design).summary
        assert summary.coefficientStandardErrors
        return summary.deviance

    return fit


def h2o(columns: list[str], categorical: list[str]) -> Callable[[str], float]:
    import h2o
    from h2o.estimators import H2OGeneralizedLinearEstimator

    quiet = {"ip": "127.0.0.1", "bind_to_localhost": True, "telemetry": False, "verbose": False}
    h2o.init(max_mem_size="12G", enable_assertions=False, ice_root=tempfile.mkdtemp(), **quiet)
    h2o.no_progress()

    def fit(path: str) -> float:
        loans = h2o.import_file(path, col_types=dict.fromkeys(categorical, "enum"))
        loans["default"] = loans["default"].asfactor()
        model = H2OGeneralizedLinearEstimator(family="binomial", solver="IRLSM", lambda_=0, compute_p_values=True)
        model.train(columns, "default", loans)
        return model.residual_deviance()

    return fit


if __name__ == "__main__":
    peer, folder, *lists = sys.argv[1:]
    fit = {"Spark": spark, "H2O": h2o}[peer](*map(json.loads, lists))
    fit(str(min(Path(folder).iterdir())))  # for the JVM's compiler
    started = time.perf_counter()
    deviance = fit(folder)
    print(json.dumps([time.perf_counter() - started, deviance]), flush=True)
