from metal.cli.main import main

main(prog_name="metal")
