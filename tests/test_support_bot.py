"""The example of an app with tenants, through its own route."""

import runpy

from fastapi.testclient import TestClient
from support import REPOSITORY, times, user

MARKS = ("Customer One", "Customer Two", "bike shop", "60 days", "14 days", "workshop")


def test_each_customer_gets_their_shop_their_plan_and_their_name(provider):
    app = runpy.run_path(str(REPOSITORY / "examples" / "support_bot" / "app.py"))["app"]
    with TestClient(app) as browser:

        def sent(key, text):
            answer = browser.post("/chats/1", json=[user(text)], headers={"x-api-key": key})
            assert answer.json() == "Done."
            return {mark for mark in MARKS if times(mark, provider.requests[-1])}

        assert sent("key-1", "I want my money back") == {"Customer One", "bike shop", "60 days"}
        assert sent("key-2", "I want my money back") == {"Customer Two", "14 days"}
        assert sent("key-1", "/bike-repair") == {"Customer One", "bike shop", "workshop"}
        assert sent("key-2", "/bike-repair") == sent("key-2", "/refunds-pro") - {"14 days"}
        assert sent("key-2", "my bike has a flat tyre") == {"Customer Two"}
