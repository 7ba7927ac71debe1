"""The baseline: asyncio streams and nothing else. Arguments: PORT CONCURRENCY PROMPTS.json."""

import asyncio
import json
import sys


async def work(port, prompts):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for prompt in prompts:
        body = json.dumps({"model": "mock", "messages": [{"role": "user", "content": prompt}]}).encode()
        head = f"POST /open/v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        writer.write(head.encode() + b"\r\n\r\n" + body)
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = int(headers.split(b"content-length:")[1].split()[0])
        assert json.loads(await reader.readexactly(length))["choices"]
    writer.close()


async def main(port, concurrency, prompts):
    await asyncio.gather(*(work(port, prompts) for _ in range(concurrency)))


if __name__ == "__main__":
    with open(sys.argv[3], encoding="utf-8") as file:  # noqa: PTH123
        asyncio.run(main(int(sys.argv[1]), int(sys.argv[2]), iter(json.load(file))))
