from ck_gen.cli import main

main(prog_name="ck-gen")
