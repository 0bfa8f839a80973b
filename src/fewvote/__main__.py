from fewvote.cli import main

main()
