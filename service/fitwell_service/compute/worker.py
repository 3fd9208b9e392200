"""What the requests of one worker share."""

from fitwell_service.compute.instant import InstantRunner
from fitwell_service.compute.lanes import Lane
from fitwell_service.compute.pool import Pool
from fitwell_service.compute.warming import warm_up
from fitwell_service.settings import Settings
from fitwell_service.store.database import Database


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.limits = settings.limits
        self.instant = InstantRunner()
        self.pool = Pool(settings.log_level)
        self.database = Database(settings.database_url.get_secret_value())
        self.instant_lane = Lane("instant", settings)
        self.short_lane = Lane("short", settings)
        self.long_lane = Lane("long", settings)
        self.database_lane = Lane("database", settings)

    async def start(self) -> None:
        warm_up()
        await self.pool.start()

    def should_shed_connection(self) -> bool:
        """A kept connection stays with one worker. While jobs wait here, callers are sent to try their luck anew."""
        return self.settings.workers > 1 and bool(self.short_lane.jobs or self.long_lane.jobs)

    def close(self) -> None:
        self.pool.close()
        self.database.close()
