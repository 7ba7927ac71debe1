from metal.cli.main import start

start()
