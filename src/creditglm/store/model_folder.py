"""A model as a folder that MLflow can load, serve and build an image from."""

import io
import json
import platform
import zipfile
from functools import cache
from importlib import metadata
from pathlib import Path

from mlflow.models import Model as MlflowModel

from creditglm.models.model import Model
from creditglm.models.record import MODEL_FILE

# creditglm itself is left out: it is not on PyPI, where its name could fetch a stranger's package.
LIBRARIES = ("mlflow", "numba", "numpy", "pandas", "pyarrow", "pydantic", "scipy", "threadpoolctl")
_PACKAGE, _LOADER = Path(__file__).parent.parent, "creditglm_loader"
_FOR_SCORING = ("data", "features", "formula", "metrics", "models", "scoring", "solver", "study", "tracking")


def save_pyfunc(model: Model, folder: Path, run_id: str | None = None, with_code: bool = False) -> None:
    """It has no signature, since every kind would reject or truncate some ordinary input."""
    folder.mkdir(parents=True)
    python, requirements = platform.python_version(), ["-r requirements.txt"]
    texts = {
        MODEL_FILE: model.to_json(),
        "requirements.txt": _requirements(),
        "python_env.yaml": json.dumps({"python": python, "build_dependencies": ["pip"], "dependencies": requirements}),
        "conda.yaml": json.dumps(
            {"channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": _requirements().split()}]}
        ),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")
    loader = {"loader_module": "creditglm.tracking.pyfunc"}
    if with_code:
        (code := folder / "code").mkdir()
        (code / f"{_LOADER}.py").write_bytes(Path(__file__).with_name("loader.py").read_bytes())
        (code / "creditglm.zip").write_bytes(_scoring_code())
        loader = {"loader_module": _LOADER, "code": code.name}
    described = MlflowModel(artifact_path="model", run_id=run_id, metadata={"columns": model.columns})
    environments = {"virtualenv": "python_env.yaml", "conda": "conda.yaml"}
    described.add_flavor("python_function", data=MODEL_FILE, python_version=python, env=environments, **loader)
    described.save(str(folder / "MLmodel"))


@cache
def _requirements() -> str:
    return "".join(f"{name}=={metadata.version(name)}\n" for name in LIBRARIES)


@cache
def _scoring_code() -> bytes:
    paths = [*_PACKAGE.glob("*.py"), *(path for name in _FOR_SCORING for path in (_PACKAGE / name).rglob("*.py"))]
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(paths):
            archive.write(path, path.relative_to(_PACKAGE.parent))
    return content.getvalue()
