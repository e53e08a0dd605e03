from deskbell.cli import main

main(prog_name="deskbell")
