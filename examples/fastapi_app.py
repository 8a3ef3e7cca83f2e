"""One kit and one wrapped client for a whole FastAPI app, handed to routes as a dependency.

From a folder that has skills/: uvicorn --app-dir examples fastapi_app:app
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, FastAPI, Request
from openai import AsyncOpenAI
from pydantic import BaseModel

from promptkit import Kit, wrap


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, AsyncOpenAI]]:
    async with wrap(AsyncOpenAI(), Kit.discover(reload=True)) as client:
        yield {"client": client}


async def get_client(request: Request) -> AsyncOpenAI:
    client: AsyncOpenAI = request.state.client
    return client


class Question(BaseModel):
    text: str


app = FastAPI(lifespan=lifespan)


@app.post("/ask")
async def ask(question: Question, client: Annotated[AsyncOpenAI, Depends(get_client)]) -> str:
    response = await client.responses.create(model="gpt-5.6", input=question.text)
    return response.output_text


if __name__ == "__main__":
    from fastapi.testclient import TestClient

    with TestClient(app) as browser:
        print(browser.post("/ask", json={"text": "Why is my postgres query slow?"}).json())
