"""The study as a whole."""

import hashlib
import json
import re
import zoneinfo
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, field_validator, model_validator

from creditglm.errors import StudyError
from creditglm.frozen import Frozen
from creditglm.names import squeezed
from creditglm.study.data import ColumnRule, Expectation, Source, SourceOrPath, SplitRule, Target
from creditglm.study.decisions import (
    Cutoff,
    CutoffRule,
    Economics,
    GateRules,
    Grades,
    Incumbent,
    Monitoring,
    PointsScale,
    ReasonWording,
)
from creditglm.study.options import (
    DEFAULT_LINKS,
    Labels,
    LinkName,
    Missing,
    Penalty,
    PenaltyName,
    ReadOptions,
    Search,
    Text,
    WeightsAre,
    or_one,
)

FORMAT_VERSION = 1
MOST_FORMULAS = 100
_OPERATING_KEYS = {"data", "schedule", "timezone", "watch_data", "webhook_env", "allow_self_approval", "monitoring"}


def _is_a_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
        raise ValueError(f'"{name}" cannot be a name. Use up to 60 letters, digits, "-" and "_".')
    return name


Name = Annotated[Text, AfterValidator(_is_a_name)]


class FormulaSpec(Search, Penalty):
    formula: str
    penalty: PenaltyName | None = None  # type: ignore[assignment]

    @model_validator(mode="after")
    def _settings_have_a_penalty(self) -> Self:
        if self.penalty is None and self.model_fields_set - {"formula", "penalty", *Search.model_fields}:
            raise ValueError("these settings need a penalty. Set penalty to l2, l1 or elasticnet.")
        return self


def _from_text(value: object) -> object:
    return {"formula": value} if isinstance(value, str) else value


class Study(Frozen):
    format_version: Literal[1] = 1
    name: Name
    data: SourceOrPath
    read: ReadOptions = ReadOptions()
    target: Target
    formulas: dict[
        Name, Annotated[FormulaSpec, BeforeValidator(_from_text, json_schema_input_type=str | FormulaSpec)]
    ] = Field(min_length=1, max_length=MOST_FORMULAS)
    links: Annotated[tuple[LinkName, ...], or_one(LinkName)] = Field(default=DEFAULT_LINKS, min_length=1)

    id: Text | None = None
    date: Text | None = Field(default=None, description="When each loan was made.")
    weights: Text | None = None
    weights_are: WeightsAre | None = Field(
        default=None, description="Whether a weight undoes a sampling of the book, or counts loans that were observed."
    )
    predictors: Labels = Field(default=(), description="The columns that . stands for; by default, all that can be.")
    incumbent: Incumbent | None = Field(default=None, description="The score that is in use today.")
    categorical: Labels = Field(default=(), description="Numbers that are really labels.")
    numeric: Labels = Field(default=(), description="Numbers that look like labels, as zero-padded amounts do.")
    prohibited: Labels = ()
    segments: Labels = Field(default=(), description="Columns by which the report breaks performance down.")
    missing: Missing = "impute"
    median_for: Labels = Field(default=(), description="Numbers whose blanks take the median though training has none.")
    accept_scale: Labels = Field(default=(), description="Numbers whose typical size may differ from file to file.")
    pool_below: int = Field(default=0, ge=0, description="Pool the levels that have fewer training rows.")

    expect: dict[Text, ColumnRule] = Field(default_factory=dict)
    expectations: tuple[Expectation, ...] = ()
    suite: str | None = Field(default=None, description="A Great Expectations suite, as a JSON file.")

    split: SplitRule = SplitRule()
    choose_by: Literal["log_loss", "brier", "auc", "ks"] = "log_loss"
    cutoff: Cutoff = CutoffRule(best="youden")
    economics: Economics | None = None
    long_run_default_rate: float | None = Field(default=None, gt=0, lt=1)
    grades: Grades = Grades()
    points: PointsScale | None = Field(default=None, description="Set by default for a model with woe() terms.")
    reasons: dict[Text, str | ReasonWording] = Field(
        default_factory=dict, description="The wording of the decline reason of each column or reason group."
    )
    reason_groups: dict[Text, Labels] = Field(
        default_factory=dict, description="Columns that overlap, and so give one decline reason between them."
    )
    benchmark: bool = Field(default=False, description="Also fit gradient boosting, for comparison only.")

    gates: GateRules = GateRules()
    allow_self_approval: bool = False
    schedule: str | None = Field(default=None, description="When to retrain, as a cron expression.")
    timezone: str = "UTC"
    watch_data: bool = Field(default=True, description="Retrain when the data files change.")
    webhook_env: str | None = Field(default=None, description="The environment variable that holds a URL to notify.")
    monitoring: Monitoring = Monitoring()

    _file: Path = PrivateAttr()
    _text: str = PrivateAttr()
    _suite: bytes | None = PrivateAttr(default=None)

    @property
    def file(self) -> Path:
        return self._file

    def suite_content(self) -> bytes | None:
        if self.suite is None or self._suite is not None:
            return self._suite
        try:
            return (self.file.parent / self.suite).read_bytes()
        except OSError as error:
            raise StudyError(f"The suite {self.suite} cannot be read: {error.strerror}. Check the path.") from None

    def with_suite(self, content: bytes | None) -> Self:
        """The same study, with this in place of whatever its suite file holds now."""
        study = self.model_copy()
        study._suite = content
        return study

    @property
    def sources(self) -> list[Source]:
        return [self.data, *filter(None, [self.split.test_data, self.target.history_source])]

    @property
    def date_column(self) -> str | None:
        return self.date or self.split.date

    def text_without_secrets(self) -> str:
        """The file's text, less the password and the signed query that a URL in it may have."""
        return re.sub(r"(://[^\s?]*)\?[^\s\"'}]*", r"\1?...", re.sub(r"://[^/\s]*@", "://...@", self._text))

    def fingerprint(self) -> str:
        """It follows what is fitted and judged, the suite included; not comments, the schedule or where data lies."""
        places: dict[str, Any] = {"split": {"test_data"}, "target": {"history": {"data"}}}
        settings = self.model_dump_json(exclude=dict.fromkeys(_OPERATING_KEYS, True) | places, exclude_defaults=True)
        if self.suite is not None:
            with suppress(ValueError):  # one that cannot be read is refused where it is used
                settings += json.dumps(json.loads(self.suite_content() or b""), sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(settings.encode()).hexdigest()[:16]

    @field_validator("timezone")
    @classmethod
    def _is_a_time_zone(cls, name: str) -> str:
        try:
            zoneinfo.ZoneInfo(name)
        except zoneinfo.ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError(f'"{name}" is not a time zone. Write one like Europe/Berlin.') from None
        return name

    @field_validator("webhook_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not name.isidentifier():
            raise ValueError("this is the name of an environment variable, not the URL itself.")
        return name

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if len({name.replace("-", "_").lower() for name in self.formulas}) < len(self.formulas):
            raise ValueError('two formulas have names that differ only in case, "-" or "_". Rename one.')
        if ((self.target.window and not self.target.history) or self.split.test_from) and not self.date_column:
            raise ValueError('target.window and split.test_from need the loans\' dates. Add "date: <column>".')
        for name, spec in self.formulas.items():
            if both := [column for column in spec.keep if squeezed(column) in map(squeezed, self.prohibited)]:
                raise ValueError(f'formulas.{name}.keep names "{both[0]}", which is prohibited. Take it out of one.')
        grouped = [squeezed(column) for members in self.reason_groups.values() for column in members]
        for name, members in self.reason_groups.items():
            if twice := [column for column in members if grouped.count(squeezed(column)) > 1]:
                raise ValueError(f'reason_groups lists "{twice[0]}" twice. Keep it in one group.')
            if isinstance(self.reasons.get(name), ReasonWording) and squeezed(name) not in map(squeezed, members):
                raise ValueError(f"reasons.{name} is for a group, so it must be one text. Or word each of its columns.")
        if self.weights_are and not self.weights:
            raise ValueError('weights_are says what the weights mean. Add "weights: <column>", or remove it.')
        if self.gates.min_impact_ratio and not self.prohibited:
            raise ValueError("gates.min_impact_ratio is for the groups of prohibited columns. List some, or remove it.")
        if self.cutoff.best == "profit" and not self.economics:
            raise ValueError('cutoff "profit" needs economics, as in {exposure: amount, lgd: 0.45, margin: 0.1}.')
        return self
