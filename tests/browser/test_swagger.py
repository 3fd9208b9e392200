import json

from playwright.sync_api import expect


def try_fit(page):
    """The status and the body that "Try it out" shows."""
    operation = page.locator("#operations-fitting-fit")
    operation.get_by_role("button", name="Execute").click()
    shown = operation.locator(".live-responses-table tbody")
    return shown.locator(".response-col_status"), shown.locator(".highlight-code code")


def test_try_it_out_works_offline(visit, server):
    page = visit(server, "/docs")
    page.locator("#operations-fitting-fit .opblock-summary-control").click()
    status, body = try_fit(page)
    expect(status).to_have_text("200")
    assert json.loads(body.text_content())["convergence"]["converged"]


def test_try_it_out_takes_a_key(visit, keyed):
    page = visit(keyed, "/docs")
    page.locator("#operations-fitting-fit .opblock-summary-control").click()
    expect(try_fit(page)[0]).to_have_text("401")

    page.locator(".auth-wrapper button").click()
    page.locator(".modal-ux input").fill("open-sesame")
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()
    expect(try_fit(page)[0]).to_have_text("200")
