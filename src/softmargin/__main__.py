from softmargin.cli import main

raise SystemExit(main())
