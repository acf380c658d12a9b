"""The page, used as a person would."""

import pytest
import pytest_asyncio
from playwright.async_api import expect

from placement.api import names
from placement.kube.connection import connect
from placement.ui.server import live_page
from tests.support import objects
from tests.support.live import Live
from tests.support.proxy import Answer, Proxy
from tests.support.schedulers import scheduling
from tests.support.world import World
from tests.ui.pages import ANY_PORT, cell, examples, large, served, with_held_losses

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
        await tab.goto(url)
        await expect(cell(tab, "research/inference on oslo-1: selected")).to_have_text("64")
        await expect(cell(tab, "oslo-1: 100% of nvidia.com/gpu promised")).to_be_visible()
        await expect(cell(tab, "iowa-1: healthy, taint gpu=broken:NoSchedule")).to_have_text("T")

        await cell(tab, "research/gpu-training on iowa-1").click()
        await expect(tab.locator(".verdict")).to_have_text("RejectedTainted")

        await cell(tab, "eu-north is on").click()
        await expect(cell(tab, "shop/orders-db on dublin-1: would join")).to_have_text("+")
        await expect(cell(tab, "shop/orders-db on oslo-2: would leave")).to_have_text("\N{MINUS SIGN}")
        await expect(tab.locator("#outlook")).to_contain_text("Without 4 clusters")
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
        await tab.goto(url)
        await expect(cell(tab, "fleet/idle on a: selected, 0 replicas")).to_have_text("0")
        await expect(cell(tab, "fleet/typo on a: removal held")).to_have_text("‖")
        await cell(tab, "fleet/web on a: fall to 2 held, 3 replicas").click()
        await expect(tab.locator("#details")).to_contain_text("held by Approval until it is released")
        await expect(tab.locator("#details")).to_contain_text("placement release web -n fleet --cluster fleet/a")


async def test_a_large_fleet_is_drawn_in_part_and_the_keyboard_reaches_all_of_it(tab):
    async with served(large(600, 150, 1)) as url:
        await tab.goto(url)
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

        assert (await press(tab, "Control+Home", "ArrowRight", "ArrowRight")).startswith("ap-south, ")
        await press(tab, "Enter")
        await expect(cell(tab, "ap-south, ")).to_have_attribute("aria-expanded", "false")
        assert await press(tab, *["ArrowDown"] * 4) == "ap-south is on; switch off"
        await press(tab, "Space")
        await expect(cell(tab, "fleet/all-0 in ap-south")).to_contain_text("\N{MINUS SIGN}")


async def test_markup_in_data_stays_text(tab):
    markup = "<img src=x onerror=alert(1)><b>bold</b>"
    wanted = {"properties": [{"name": "region", "operator": "In", "values": ["<i>other</i>"]}]}
    stored = [objects.profile("a", properties={"region": markup}), objects.placement("web", select=[wanted])]
    async with served(stored) as url:
        await tab.goto(url)
        await expect(tab.locator("#grid .group")).to_have_text(markup)
        await cell(tab, "fleet/web on a").click()
        await expect(tab.locator("#details")).to_contain_text(f"is {markup}, wants In <i>other</i>")
        assert await tab.locator("main img, main b, main i").count() == 0


async def test_a_live_hub_is_followed_lost_and_found_and_never_written(tab, hub, namespace, connections):
    client, proxy, proxied = connections
    live, web = Live(client, namespace), f"{namespace}/web"
    await live.join("a", "b")
    outage = proxy.add(Answer(403), path="clusterprofiles")
    async with scheduling(hub.kubeconfig, namespace), live_page(proxied, ANY_PORT) as url:
        await tab.goto(url)
        await expect(tab.get_by_role("alert")).to_contain_text("The hub is lost")
        await expect(tab.get_by_text("Nothing has been read from the hub yet.")).to_be_visible()
        proxy.remove(outage)
        for name in ("Filter Placements", "Filter clusters"):
            await tab.get_by_label(name).fill(f"{namespace}/")

        await live.place("web", inventories=[namespace], disruption={"delaySeconds": 600})
        await expect(cell(tab, f"{web} on a: selected")).to_be_visible()
        await live.set_health("a", healthy=False)
        await expect(cell(tab, f"{web} on a: selected, unhealthy")).to_have_text("!")
        await live.delete(names.PROFILE, "b")
        await expect(cell(tab, "b: deleted")).to_be_visible()
        await cell(tab, f"{web} on b: removal held").click()
        await expect(tab.locator(".verdict")).to_have_text("LeavingDeleted")
        await cell(tab, "a is on").click()
        await expect(cell(tab, f"{web} on a: would be held")).to_be_visible()
        await tab.get_by_role("button", name="Switch all back on").click()

        outage = proxy.add(Answer(403), path="clusterprofiles")
        proxy.break_watches("clusterprofiles")
        await expect(tab.get_by_role("alert")).to_contain_text("This is the last known state")
        await expect(cell(tab, f"{web} on a: selected")).to_be_visible()
        proxy.remove(outage)
        await expect(tab.locator("#state")).to_have_text("Live")
        await expect(tab.get_by_role("alert")).to_be_hidden()
    assert proxy.writes() == []


async def test_a_suspended_placement_needs_no_attention(tab):
    made = [objects.profile("a"), objects.placement("job", suspend=True), objects.placement("short", count=2)]
    async with served(made) as url:
        await tab.goto(url)
        await expect(cell(tab, "fleet/job, suspended")).to_be_visible()
        await expect(tab.locator("#totals")).to_contain_text("1 not ready, 1 suspended")
        await tab.get_by_label("Only Placements that need attention").check()
        await expect(tab.locator("#grid .own-name")).to_have_text(["short"])


async def test_a_profile_with_no_conditions_is_not_shown_as_healthy(tab):
    async with served([objects.profile("a", healthy=None, version="v1.33.0"), objects.placement("web")]) as url:
        await tab.goto(url)
        await expect(cell(tab, "a: health unknown")).to_have_text("?")
        await cell(tab, "a: health unknown").click()
        await expect(tab.locator("#details")).to_contain_text("never fails over")


async def test_a_workloads_health_is_shown_with_the_move_that_waits_for_it(tab):
    web = objects.placement("web", count=2, tiers=[{"names": ["a", "b"]}, {}])
    world = World(*map(objects.profile, "abc"), web, objects.report("web", a="Healthy", b="Degraded"))
    world.apply(objects.member("a", taints=[objects.taint()]))
    world.apply(objects.report("web", a="Healthy", b="Degraded", c="Progressing"))
    async with served(list(world.objects.values())) as url:
        await tab.goto(url)
        await expect(cell(tab, "fleet/web on a: removal held, workload Healthy")).to_have_text("‖")
        await expect(cell(tab, "fleet/web on b: selected, workload Degraded")).to_have_text("!")
        await cell(tab, "fleet/web on c: selected, workload Progressing").click()
        await expect(tab.locator("#details")).to_contain_text("waits for the workload here, which is Progressing")
        await expect(tab.locator("#details")).to_contain_text("until the workload is Healthy on fleet/c")
