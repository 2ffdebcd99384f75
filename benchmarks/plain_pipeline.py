"""The baseline for whole runs: what a team writes by hand. Run it in a folder that has book.csv."""

import json
import os
import sys

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DAGSTER_DISABLE_TELEMETRY": "true", "GX_ANALYTICS_ENABLED": "false"}

import dagster as dg
import great_expectations as gx
import mlflow
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import train_test_split

FORMULAS = json.loads(sys.argv[1])
LINKS = {"logit": sm.families.links.Logit, "probit": sm.families.links.Probit, "cloglog": sm.families.links.CLogLog}


@dg.asset
def loans() -> pd.DataFrame:
    frame = pd.read_csv("book.csv")
    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("files").add_dataframe_asset("loans")
    batch = source.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    for expectation in (
        gx.expectations.ExpectColumnValuesToBeInSet(column="default", value_set=[0, 1]),
        gx.expectations.ExpectColumnValuesToBeUnique(column="loan_id"),
        gx.expectations.ExpectColumnValuesToBeBetween(column="age", min_value=18, max_value=100),
    ):
        if not batch.validate(expectation).success:
            raise ValueError(expectation)
    return frame


@dg.asset
def split(loans: pd.DataFrame) -> list:
    return train_test_split(loans, test_size=0.3, random_state=1, stratify=loans["default"])


@dg.asset
def models(split: list) -> dict:
    train, test = split
    mlflow.set_tracking_uri("sqlite:///plain.db")
    deviances = {}
    for name, formula in FORMULAS.items():
        for link, make_link in LINKS.items():
            with mlflow.start_run(run_name=f"{name}-{link}"):
                fitted = smf.glm(formula, train, family=sm.families.Binomial(make_link())).fit()
                probability = fitted.predict(test)
                mlflow.log_params({"formula": formula, "link": link})
                mlflow.log_metrics({"deviance": fitted.deviance, "auc": roc_auc_score(test["default"], probability)})
                for cutoff in range(5, 100, 5):
                    counts = confusion_matrix(test["default"], probability > cutoff / 100).ravel()
                    mlflow.log_metrics(dict(zip(["tn", "fp", "fn", "tp"], counts, strict=True)), step=cutoff)
                deviances[f"{name}-{link}"] = fitted.deviance
                mlflow.statsmodels.log_model(fitted, name="model", remove_data=True, pip_requirements=["statsmodels"])
    return deviances


if __name__ == "__main__":
    done = dg.materialize([loans, split, models], resources={"io_manager": dg.mem_io_manager})
    print(json.dumps(done.output_for_node("models")))
