"""The page, used as a person would."""

import re

import pytest
import pytest_asyncio
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from placement.api import names
from placement.api.names import Ref
from placement.api.times import format_time
from placement.kube.connection import connect
from placement.ui import state
from placement.ui.copy import Copy
from placement.ui.server import live_page, page_of
from placement.ui.state import PageState
from tests.support import objects
from tests.support.demands import job, reported
from tests.support.live import Live
from tests.support.proxy import Answer, Proxy
from tests.support.schedulers import scheduling
from tests.support.world import World
from tests.ui.pages import ANY_PORT, cell, examples, in_an_incident, large, served, state_of, with_held_losses

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(loop_scope="module")
async def connections(hub, tmp_path):
    """`client`, `proxy` and `proxied`, on the browser's event loop."""
    async with (
        connect(str(hub.kubeconfig)) as client,
        Proxy(hub, tmp_path) as proxy,
        connect(str(proxy.kubeconfig)) as proxied,
    ):
        yield client, proxy, proxied


async def press(tab, *keys):
    """Returns what a screen reader then says."""
    for key in keys:
        await tab.keyboard.press(key)
    active = await tab.get_by_role("grid").get_attribute("aria-activedescendant")
    await expect(tab.locator(f"#{active}")).to_be_in_viewport()
    return await tab.locator(f"#{active}").get_attribute("aria-label")


async def test_the_examples_are_shown_explained_supposed_and_filtered(tab):
    async with served(examples()) as url:
        await tab.goto(f"{url}#view=grid")
        await expect(cell(tab, "research/inference on oslo-1: selected")).to_have_text("64")
        await expect(cell(tab, "oslo-1: 100% of nvidia.com/gpu promised")).to_be_visible()
        await expect(cell(tab, "iowa-1: healthy, taint gpu=broken:NoSchedule")).to_have_text("T")

        await cell(tab, "research/gpu-training on iowa-1").click()
        await expect(tab.locator(".verdict")).to_have_text("RejectedTainted")

        await cell(tab, "eu-north is on").click()
        await expect(cell(tab, "shop/orders-db on dublin-1: would join")).to_have_text("+")
        await expect(cell(tab, "shop/orders-db on oslo-2: would leave")).to_have_text("\N{MINUS SIGN}")
        await expect(tab.locator("#outlook")).to_contain_text("With 4 clusters down")
        await tab.get_by_role("button", name="Switch all back on").click()
        await expect(cell(tab, "shop/orders-db on oslo-2: selected")).to_be_visible()

        await tab.get_by_label("Group by").select_option("provider")
        await tab.get_by_label("Filter clusters").fill("provider=on-prem oslo")
        await tab.get_by_label("Filter Placements").fill("orders")
        await expect(tab.locator("#grid .name")).to_have_text(["oslo-1", "oslo-2"])
        await expect(tab.locator("#grid .group")).to_have_text(["on-prem"])
        await expect(tab.locator("#grid .own-name")).to_have_text(["orders-db"])
        await tab.get_by_label("Filter Placements").fill("nothing")
        await expect(tab.get_by_text("No Placement matches.")).to_be_visible()

        await expect(tab.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        await tab.emulate_media(color_scheme="dark")
        await expect(tab.locator("body")).to_have_css("background-color", "rgb(18, 21, 28)")
        await tab.get_by_label("Theme").select_option("light")
        await expect(tab.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    await expect(tab.get_by_role("alert")).to_contain_text("does not answer")


async def test_a_held_loss_shows_its_gate_and_its_command_and_a_share_of_zero_shows(tab):
    async with served(with_held_losses()) as url:
        await tab.goto(f"{url}#view=grid")
        await expect(cell(tab, "fleet/idle on a: selected, 0 replicas")).to_have_text("0")
        await expect(cell(tab, "fleet/typo on a: removal held")).to_have_text("‖")
        await cell(tab, "fleet/web on a: fall to 2 held, 3 replicas").click()
        await expect(tab.locator("#details")).to_contain_text("Held by Approval until it is released")
        await expect(tab.locator("#details")).to_contain_text("placement release web -n fleet --cluster fleet/a")


async def test_a_large_fleet_is_drawn_in_part_and_the_keyboard_reaches_all_of_it(tab):
    async with served(large(600, 150, 1)) as url:
        await tab.goto(f"{url}#view=grid")
        grid = tab.get_by_role("grid")
        await expect(grid).to_have_attribute("aria-colcount", "8")
        await tab.get_by_role("button", name="Expand all").press("Enter")
        await expect(grid).to_have_attribute("aria-colcount", "608")
        await tab.keyboard.press("Tab")
        await tab.keyboard.press("Tab")
        await expect(grid).to_be_focused()

        assert (await press(tab, "Control+End")).startswith("fleet/app-148 on fake-")
        assert await tab.locator("#grid [aria-colindex]").count() < 1000
        await press(tab, "Enter")
        await expect(tab.locator(".verdict")).to_be_visible()
        assert (await press(tab, "Home", "PageUp")).startswith("fleet/app-1")

        await tab.keyboard.press("/")
        await tab.keyboard.type("fleet/")
        await tab.keyboard.press("Escape")
        await expect(tab.locator("#details")).to_be_hidden()
        assert (await press(tab, "ArrowDown")).startswith("fleet/all-0, ready")

        assert (await press(tab, "Control+Home", "ArrowRight", "ArrowRight")).startswith("ap-south, ")
        await press(tab, "Enter")
        await expect(cell(tab, "ap-south, ")).to_have_attribute("aria-expanded", "false")
        assert await press(tab, *["ArrowDown"] * 4) == "ap-south is on; switch off"
        await press(tab, "Space")
        await expect(cell(tab, "fleet/all-0 in ap-south")).to_contain_text("!")
        assert tab.url.endswith("off=region=ap-south")


async def test_markup_in_data_stays_text(tab):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    turned = {"site": "a\N{RIGHT-TO-LEFT OVERRIDE}b\nc"}
    wanted = {"properties": [{"name": "region", "operator": "In", "values": ["<i>other</i>"]}]}
    stored = [objects.profile("a", properties={"region": markup} | turned), objects.placement("web", select=[wanted])]
    async with served(stored) as url:
        await tab.goto(f"{url}#view=grid")
        await expect(tab.locator("#grid .group")).to_have_text(markup)
        await cell(tab, "fleet/web on a").click()
        await expect(tab.locator("#details")).to_contain_text(f"is {markup}, wants In <i>other</i>")
        await expect(tab.locator("#details")).to_contain_text(r"site=a\u202eb\nc")
        assert await tab.locator("main img, main b, main i").count() == 0


async def test_a_live_hub_is_followed_lost_and_found_and_never_written(tab, hub, namespace, connections):
    client, proxy, proxied = connections
    live, web = Live(client, namespace), f"{namespace}/web"
    await live.join("a", "b")
    outage = proxy.add(Answer(403), path="clusterprofiles")
    async with scheduling(hub.kubeconfig, namespace), live_page(proxied, ANY_PORT) as url:
        await tab.goto(f"{url}#view=grid")
        await expect(tab.get_by_role("alert")).to_contain_text("The hub is lost")
        await expect(tab.get_by_text("Nothing has been read from the hub yet.")).to_be_visible()
        proxy.remove(outage)
        for name in ("Filter Placements", "Filter clusters"):
            await tab.get_by_label(name).fill(f"{namespace}/")

        await live.place("web", inventories=[namespace], disruption={"delaySeconds": 600})
        await expect(cell(tab, f"{web} on a: selected")).to_be_visible()
        await cell(tab, "b is on").click()
        await expect(tab.locator("#outlook")).to_contain_text(f"nothing fails over from {namespace}/b, with no health")
        await cell(tab, "b is off").click()
        await live.set_health("a", healthy=False)
        await expect(cell(tab, f"{web} on a: selected, unhealthy, failover due at")).to_have_text("◷")
        await live.delete(names.PROFILE, "b")
        await expect(cell(tab, "b: deleted")).to_be_visible()
        await cell(tab, f"{web} on b: removal held").click()
        await expect(tab.locator(".verdict")).to_have_text("LeavingDeleted")
        await cell(tab, "a is on").click()
        await tab.get_by_label("What happens to the clusters").select_option("drain")
        await expect(cell(tab, f"{web} on a: would be held")).to_be_visible()
        await live.edit("web", tolerations=[{"operator": "Exists"}])
        await expect(cell(tab, f"{web} on a: would stay")).to_be_visible()
        await tab.get_by_role("button", name="Switch all back on").click()

        outage = proxy.add(Answer(403), path="clusterprofiles")
        proxy.break_watches("clusterprofiles")
        await expect(tab.get_by_role("alert")).to_contain_text("This is the last known state, from")
        await expect(tab.locator("main")).to_have_css("filter", "grayscale(1)")
        await expect(cell(tab, f"{web} on a: selected")).to_be_visible()
        proxy.remove(outage)
        await expect(tab.locator("#state")).to_have_text("Live")
        await expect(tab.get_by_role("alert")).to_be_hidden()
    assert proxy.writes() == []


async def test_a_suspended_placement_needs_no_attention(tab):
    made = [objects.profile("a"), objects.placement("job", suspend=True), objects.placement("short", count=2)]
    async with served(made) as url:
        await tab.goto(f"{url}#view=grid")
        await expect(cell(tab, "fleet/job, suspended")).to_be_visible()
        await expect(tab.locator("#totals")).to_contain_text("1 not ready, 1 suspended")
        await tab.get_by_label("Needs attention").check()
        await expect(tab.locator("#grid .own-name")).to_have_text(["short"])
        await tab.get_by_label("Filter Placements").fill("job")
        await expect(tab.get_by_text("No Placement needs attention.")).to_be_visible()


async def test_a_cluster_with_no_conditions_or_with_nodes_to_come_is_explained(tab):
    agent = reported("b", 1, pool={"headroom": [{"count": 2, "free": {"nvidia.com/gpu": "1"}}]})
    made = [objects.profile("a", healthy=None, version="v1.33.0"), objects.profile("b"), agent]
    async with served([*made, job(replicas=3, demand={"provision": True})]) as url:
        await tab.goto(f"{url}#view=grid")
        await expect(cell(tab, "a: health unknown")).to_have_text("?")
        await cell(tab, "a: health unknown").click()
        await expect(tab.locator("#details")).to_contain_text("never fails over")
        await cell(tab, "b: 300% of nvidia.com/gpu promised, counting on nodes to come").click()
        await expect(tab.locator("#details")).to_contain_text("its autoscaler can add nodes")


async def test_a_workloads_health_is_shown_with_the_move_that_waits_for_it(tab):
    web = objects.placement("web", count=2, tiers=[{"names": ["a", "b"]}, {}])
    world = World(*map(objects.profile, "abc"), web, objects.report("web", a="Healthy", b="Degraded"))
    world.apply(objects.member("a", taints=[objects.taint()]))
    world.apply(objects.report("web", a="Healthy", b="Degraded", c="Progressing"))
    async with served(list(world.objects.values())) as url:
        await tab.goto(f"{url}#view=grid")
        await expect(cell(tab, "fleet/web on a: removal held, workload Healthy")).to_have_text("‖")
        await expect(cell(tab, "fleet/web on b: selected, workload Degraded")).to_have_text("!")
        await cell(tab, "fleet/web on c: selected, workload Progressing").click()
        await expect(tab.locator("#details")).to_contain_text("waits for the workload here, which is Progressing")
        await expect(tab.locator("#details")).to_contain_text("until the workload is Healthy on fleet/c")


async def faults_for_axe(tab):
    found = (await Axe().run(tab)).response["violations"]
    return [(fault["id"], node["target"]) for fault in found for node in fault["nodes"]]


async def test_it_opens_on_what_needs_attention_and_every_view_has_an_address(tab):
    async with served(*in_an_incident()) as url:
        await tab.goto(url)
        for section, text in {
            "edits": "did you mean prod?",
            "clusters": "Probed",
            "failovers": "A failover is due at 00:42:00 UTC (in 4 min)",
            "held": "placement release orders-db -n shop --cluster fleet/lyon-1",
            "moves": "until the workload is Healthy on fleet/virginia-1",
            "quotas": "16 of 16",
        }.items():
            await expect(tab.locator(f"[data-section={section}]")).to_contain_text(text)
        await expect(tab.locator("[data-section=edits]")).to_contain_text("Only if the edit was meant, remove the")
        await expect(tab.locator("[data-section=held]")).to_contain_text(
            f"since 00:35:00 UTC (3 min ago).Taint {names.DRAIN_TAINT}"
        )
        await tab.get_by_role("link", name="shop/basket").press("Enter")
        await expect(tab.locator("#details")).to_be_focused()
        assert await faults_for_axe(tab) == []
        await tab.keyboard.press("Escape")
        await expect(tab.get_by_role("link", name="shop/basket")).to_be_focused()

        await tab.get_by_role("link", name="3 Placements").click()
        await expect(tab.locator("#grid .own-name")).to_have_text(["basket", "catalog", "storefront"])
        await cell(tab, "oslo-2 is on").click()
        await cell(tab, "shop/basket on belgium-1: would join").click()
        await tab.emulate_media(color_scheme="dark")
        await tab.reload()
        await expect(tab.locator(".supposed")).to_have_text("What if: it would join")
        await expect(tab.get_by_label("Filter Placements")).to_have_value("on=fleet/dublin-1")
        assert await faults_for_axe(tab) == []
        await tab.go_back()
        await tab.go_back()
        await expect(tab.locator("#panels")).to_be_hidden()

        await tab.goto(f"{url}#view=timeline&clusters=lyon-1")
        await expect(tab.locator(".event")).to_have_text(
            [re.compile("00:35:00.*shop/catalog.*Removed lyon-1: tainted")]
        )
        await tab.goto(f"{url}#placements=shpo/&placement=shop/gone&cluster=fleet/lyon-1")
        await expect(tab.locator("#page")).to_have_text("No Placement matches")
        await expect(tab.locator("#details")).to_contain_text("shop/gone is not there")
        for text, shown in {"failover": ["basket", "storefront"], "Approval": ["orders-db"]}.items():
            await tab.goto(f"{url}#view=grid&placements={text}&clusters=drained")
            await expect(tab.locator("#grid .own-name")).to_have_text(shown)
            await expect(tab.locator("#grid .name")).to_have_text(["lyon-1"])
        await tab.goto(f"{url}#view=capacity")
        await expect(tab.get_by_role("table", name="By team")).to_contain_text("256Gi")
        await expect(tab.get_by_role("row", name="oslo-1")).to_contain_text("research 128Gi memory + 8 nvidia.com/gpu")
        assert await faults_for_axe(tab) == []


_MATCHING = """async ([cases, rows]) => {
  const [{ Fleet }, filters] = await Promise.all([import("./fleet.js"), import("./filters.js")]);
  const fleet = new Fleet();
  await new Promise((done) => fleet.follow(() => fleet.known && done()));
  return Object.fromEntries(cases.map((text) => [text, filters[rows](fleet, text).map(({ name }) => name).join(" ")]));
}"""


async def test_a_filter_means_what_it_plainly_says(tab):
    made = [
        objects.profile("eu-west-1", properties={"site": "New York"}),
        objects.profile("eu-west-10", properties={"site": "New"}, healthy=False),
        objects.profile("oslo-1", labels={"env": "prod"}),
        objects.profile("oslo-10", healthy=None),
        objects.grant("all", namespaceSelector={}),
        objects.placement("web", "shop", select=[{"names": ["oslo-1"]}]),
        objects.placement("tools", "workshop", count=9),
    ]
    clusters = {
        "healthy": "eu-west-1 oslo-1",
        "unhealthy": "eu-west-10",
        "eu-west-1": "eu-west-1",
        "osl": "oslo-1 oslo-10",
        "name=oslo-1": "oslo-1",
        "site=New York": "eu-west-1",
        'site="new york" healthy': "eu-west-1",
        "site=New eu": "eu-west-10",
        "env!=prod, not eu": "oslo-10",
        "selected-by=shop/web": "oslo-1",
        "(*[ constructor": "",
    }
    placements = {"shop/": "web", "shop/w": "web", "not ready": "tools", "ready": "web", "on=eu-west-1": "tools"}
    async with served(made) as url:
        await tab.goto(url)
        assert await tab.evaluate(_MATCHING, [list(clusters), "matchingClusters"]) == clusters
        assert await tab.evaluate(_MATCHING, [list(placements), "matchingPlacements"]) == placements


_CUT = """() => [...document.querySelectorAll("#grid :is(.name, .group, .placement) > span")].filter((span) => {
  const [inner, outer] = [span, span.parentNode].map((each) => each.getBoundingClientRect());
  return span.scrollWidth > span.clientWidth + 1 || inner.height > outer.height + 1 || inner.width > outer.width + 1;
}).map((span) => span.textContent)"""


async def test_long_names_are_whole_and_small_screens_show_a_row_and_its_details(tab):
    team, zones = "payments-and-billing-production-eu", ["ap-northeast-1a", "ap-northeast-1c"]
    made = [objects.profile(f"production-{zone}", team, labels={"region": zone}) for zone in zones]
    made += [objects.profile(f"production-{zones[0]}", "other"), objects.placement("web", team)]
    async with served(made) as url:
        for width, height in ((1440, 800), (390, 720), (844, 340), (720, 400)):
            await tab.set_viewport_size({"width": width, "height": height})
            await tab.goto(f"{url}#view=grid")
            await expect(tab.locator("#grid .placement")).to_be_in_viewport(ratio=1)
            await expect(tab.locator("#grid .name").first).to_have_text(f"{team}/production-{zones[0]}")
            assert await tab.evaluate(_CUT) == []
            await cell(tab, f"{zones[0]} is on").click()
            await cell(tab, f"{team}/web on {team}/").click()
            for selector in (".verdict", "#outlook", "#grid .body .active .active"):
                await expect(tab.locator(selector)).to_be_in_viewport()
            assert await tab.evaluate("document.documentElement.scrollWidth") == width


async def test_every_placement_of_a_cluster_is_a_link_and_a_deleted_cluster_is_not_supposed(tab):
    page = state_of([*map(objects.profile, "ab"), *(objects.placement(f"p{number}") for number in range(45))])
    async with page_of(page, ANY_PORT) as url:
        await tab.goto(f"{url}#cluster=fleet/a&off=fleet/a&off=fleet/b")
        await tab.locator("#details").get_by_role("button", name="Show all 45").click()
        await expect(tab.locator("#details").get_by_role("link", name="fleet/p")).to_have_count(45)
        await expect(tab.locator("#outlook")).to_contain_text("With 2 clusters down, nothing would move")
        page.copy.take(names.PROFILE, Ref("fleet", "b"), None)
        page.note_change()
        await expect(tab.locator("#outlook")).to_contain_text("With 1 cluster down")


async def test_an_outage_is_told_before_any_failover_is_held_and_a_placement_has_one_card(tab):
    world = World(*map(objects.profile, "abcde"), objects.placement("web"))
    for name in "abc":
        world.apply(objects.profile(name, healthy=False, since=format_time(world.now)))
        world.advance(5)
    async with served(list(world.objects.values()), world.now) as url:
        await tab.goto(url)
        await expect(tab.locator("#page .card").first).to_contain_text("the outage guard holds removals")
        await expect(tab.locator("[data-section=failovers] .card")).to_have_text([re.compile("a is .*b is .*c is ")])


async def test_focus_stays_with_its_command_while_the_list_around_it_changes(tab):
    page = state_of(*in_an_incident())
    async with page_of(page, ANY_PORT) as url:
        await tab.goto(url)
        await (copy := tab.get_by_role("button", name="Copy placement release orders-db")).focus()
        page.copy.take(names.PLACEMENT, Ref("shop", "catalog"), None)
        page.note_change()
        await expect(tab.locator("[data-section=edits]")).to_have_count(0)
        await expect(copy).to_be_focused()


async def test_a_tenant_is_shown_what_is_stored_and_offered_nothing_that_needs_more(tab):
    stored, _ = in_an_incident()
    page = PageState(Copy(tenant="shop"), "hub", "--context prod")
    for obj in stored:
        if Ref.of(obj).namespace == "shop":
            page.copy.take(names.kind_of(obj), Ref.of(obj), obj)
    page.set_state("live")
    async with page_of(page, ANY_PORT) as url:
        await tab.goto(url)
        await expect(tab.locator("[data-section=held] code")).to_contain_text("--cluster fleet/lyon-1 --context prod")
        await expect(tab.locator("[data-section=clusters]")).to_have_count(0)
        await tab.get_by_role("link", name="Grid").click()
        await cell(tab, "shop/basket on oslo-2: selected").click()
        await expect(tab.locator("#details")).to_contain_text("which you may not read")
        await expect(tab.locator("#grid .switch")).to_have_count(0)
        await cell(tab, "shop/orders-db on lyon-1").click()
        await expect(tab.locator(".verdict")).to_have_text("Leaving")
        await tab.goto(f"{url}#clusters=unhealthy")
        await expect(tab.locator("#page")).to_contain_text("only names can match")

        page.set_state("loading")  # as when a watch has expired
        await expect(tab.get_by_role("alert")).to_contain_text("The hub is being read again")


async def test_a_silent_server_gets_a_banner_and_many_streams_leave_room_for_questions(tab, monkeypatch):
    monkeypatch.setattr(state, "_HEARTBEAT_SECONDS", 600)
    async with served(examples()) as url:
        await tab.clock.install()
        await tab.goto(f"{url}#view=grid")
        await expect(tab.locator("#state")).to_have_text("From files")
        await tab.evaluate("""async () => {
          const { Fleet } = await import("./fleet.js");
          const follow = () => new Promise((done) => new Fleet().follow(done));
          await Promise.all(Array.from({ length: 7 }, follow));
        }""")
        await cell(tab, "shop/orders-db on oslo-2").click()
        await expect(tab.locator(".verdict")).to_be_visible()

        await tab.clock.pause_at(await tab.evaluate("Date.now() / 1000") + 10)
        await tab.clock.run_for(50)
        await expect(tab.get_by_role("alert")).to_contain_text("does not answer")
        await tab.clock.resume()
        await expect(tab.get_by_role("alert")).to_be_hidden()


async def test_it_opens_on_a_scheduler_that_has_stopped_and_on_a_cluster_that_cannot_fail_over(tab):
    unprobed = (objects.profile(*it, healthy=None) for it in (["b"], ["spare"], ["c", "lab"]))
    placements = objects.placement("p", select=[{"names": ["a", "b"]}]), objects.placement("p", "lab")
    world, page = World(objects.profile("a"), *unprobed, *placements), PageState(Copy(), "hub")
    for (kind, ref), obj in world.objects.items():
        page.copy.take(kind, ref, obj)
    page.set_state("live")
    async with page_of(page, ANY_PORT) as url:
        await tab.goto(url)
        await expect(tab.locator("#page h3")).to_have_text(["b"])
        new = objects.placement("new")
        new["metadata"] |= {"uid": "new", "generation": 1, "creationTimestamp": objects.LONG_AGO}
        page.copy.take(names.PLACEMENT, Ref.of(new), new)
        page.note_change()
        await expect(tab.locator("#page .card").first).to_contain_text("fleet/new has waited for the scheduler")
