from serrate.cli import app

app(prog_name="serrate")
