"""Our kinds as whole objects, less their metadata."""

from pydantic import Field

from placement.api.base import Lenient
from placement.api.inventory import GrantSpec, MemberSpec
from placement.api.placement import PlacementSpec
from placement.api.report import MemberStatus
from placement.api.status import PlacementStatus, Validity
from placement.api.template import TemplateSpec
from placement.api.workload import WorkloadReportSpec


class Placement(Lenient):
    """Asks for clusters. The scheduler answers with PlacementDecisions in the same namespace."""

    spec: PlacementSpec = Field(default_factory=PlacementSpec)
    status: PlacementStatus | None = None


class Member(Lenient):
    """Adds what the standard lacks to the ClusterProfile of the same name and namespace, and outlives it."""

    spec: MemberSpec = Field(default_factory=MemberSpec)
    status: MemberStatus | None = None


class InventoryGrant(Lenient):
    """Lets Placements of other namespaces use the ClusterProfiles of this one."""

    spec: GrantSpec
    status: Validity | None = None


class PlacementTemplate(Lenient):
    """Never scheduled itself. `placement multikueue` makes a Placement from it for each Kueue Workload."""

    spec: TemplateSpec = Field(default_factory=TemplateSpec)


class WorkloadReport(Lenient):
    """Tells the scheduler whether a Placement's workload is up. Any deployer may write one."""

    spec: WorkloadReportSpec
