"""A chat endpoint on loopback that takes 50 ms. Prints its port, then serves until its input closes.

/open/v1 takes any number of calls at once. Beyond CAPACITY, /queue/v1 makes calls wait and /reject/v1
answers 429. GET /served gives the prompts answered and the calls rejected since it was last asked.
"""

import asyncio
import sys
import zlib

from aiohttp import web

LATENCY = 0.05
CAPACITY = 32


class Endpoint:
    def __init__(self):
        self.prompts, self.rejected = [], 0
        self.slots = asyncio.Semaphore(CAPACITY)

    async def complete(self, request):
        prompt = (await request.json())["messages"][-1]["content"]
        mode = request.match_info["mode"]
        if mode == "reject" and self.slots.locked():
            self.rejected += 1
            return web.json_response({"error": {"message": "Too many requests."}}, status=429)
        if mode == "open":
            await asyncio.sleep(LATENCY)
        else:
            async with self.slots:
                await asyncio.sleep(LATENCY)
        self.prompts.append(prompt)
        # One answer in ten differs, so that the reports have violations to show.
        label = "positive" if zlib.crc32(prompt.encode()) % 10 else "negative"
        choice = {"index": 0, "message": {"role": "assistant", "content": label}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 50, "completion_tokens": 1, "total_tokens": 51}
        head = {"id": "1", "object": "chat.completion", "created": 0, "model": "mock"}
        return web.json_response({**head, "choices": [choice], "usage": usage})

    async def served(self, request):
        body = {"prompts": self.prompts, "rejected": self.rejected}
        self.prompts, self.rejected = [], 0
        return web.json_response(body)


async def serve():
    endpoint, application = Endpoint(), web.Application()
    application.router.add_post("/{mode}/v1/chat/completions", endpoint.complete)
    application.router.add_get("/served", endpoint.served)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(serve())
