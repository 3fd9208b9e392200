"""The application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fitwell_service import openapi
from fitwell_service.access import Access
from fitwell_service.compute.worker import Worker
from fitwell_service.middleware import AroundRequests
from fitwell_service.problems import answer_error
from fitwell_service.routes import fitting, health, playground, saved
from fitwell_service.settings import Settings


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.worker = worker = Worker(settings)
        await worker.start()
        yield
        worker.close()

    app = FastAPIOffline(
        title="fitwell",
        version=version("fitwell"),
        lifespan=lifespan,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"defaultModelsExpandDepth": 0, "tryItOutEnabled": True, "validatorUrl": None},
        exception_handlers=dict.fromkeys([HTTPException, RequestValidationError, ClientDisconnect], answer_error),
    )
    for routes in (fitting, saved, health, playground):
        app.include_router(routes.router)
    app.add_middleware(AroundRequests, access=Access(settings))
    app.openapi = cache(partial(openapi.document, app))  # type: ignore[method-assign]
    return app
