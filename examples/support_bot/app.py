"""A support bot that serves two shops from one library and one client.

Each shop is a view, so its customers cannot get the other's skills. The customer's plan picks one
of two refund skills, and a policy that is in every prompt gets the customer's name.

    uvicorn --app-dir examples/support_bot app:app
"""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from fastapi import Depends, FastAPI, Header, HTTPException
from openai import AsyncOpenAI
from pydantic import BaseModel

from promptkit import Kit, overrides, wrap

kit = Kit.load(Path(__file__).parent / "skills", reload=True)
shops = {
    "bikes": kit.view(exclude="tag:books", context={"shop": "the bike shop"}),
    "books": kit.view(exclude="tag:bikes", context={"shop": "the bookshop"}),
}
client = wrap(AsyncOpenAI(), kit, strict=True)
app = FastAPI()


class Account(NamedTuple):
    name: str
    shop: str
    plan: str


class Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str


# These stand in for your login. The shop and the plan must never come from the request's body.
ACCOUNTS = {
    "key-1": Account("Customer One", "bikes", "pro"),
    "key-2": Account("Customer Two", "books", "free"),
}


def signed_in(x_api_key: Annotated[str, Header()]) -> Account:
    if x_api_key not in ACCOUNTS:
        raise HTTPException(401)
    return ACCOUNTS[x_api_key]


@app.post("/chats/{chat_id}")
async def chat(
    chat_id: int, messages: list[Message], account: Annotated[Account, Depends(signed_in)]
) -> str:
    with overrides(
        kit=shops[account.shop],
        context={"customer": account.name, "plan": account.plan},
        conversation=f"{account.name}/{chat_id}",
    ):
        history = [message.model_dump() for message in messages]
        response = await client.responses.create(model="gpt-5.6", input=history, store=False)
    return response.output_text
