"""Why a Workload waits. The values are the reasons of Events, and the labels of a metric."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    NO_QUEUE = "QueueNotFound"
    NO_CHECK = "AdmissionCheckNotFound"
    NO_TEMPLATE = "TemplateNotFound"
    INVALID_TEMPLATE = "InvalidTemplate"
    NO_WORKER = "NoActiveWorker"
    UNMET = "TemplateUnmet"
    UNDECIDED = "NotDecided"
    TOO_LARGE = "TooLargeForWorkers"
    LAPSED = "NotAdmitted"
    STALLED = "WideningStalled"
    FULL = "NominationFull"
    REFUSED = "WriteRefused"
    UNCOUNTED = "NotCounted"


class Wait(NamedTuple):
    reason: Reason
    message: str
