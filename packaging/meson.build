# kite prints these itself, so a cross build that cannot run it goes without.
if meson.can_run_host_binaries()
  datadir = get_option('datadir')
  foreach name, how : {
    'kite.1': [['manual'], get_option('mandir') / 'man1'],
    'kite.schema.json': [['schema', 'get', 'manifest'], datadir / 'kite'],
    'kite': [['completions', 'bash'], datadir / 'bash-completion/completions'],
    '_kite': [['completions', 'zsh'], datadir / 'zsh/site-functions'],
    'kite.fish': [['completions', 'fish'], datadir / 'fish/vendor_completions.d'],
  }
    custom_target(
      'printed-' + name,
      output: name,
      command: [kite_program, how[0]],
      capture: true,
      install: true,
      install_dir: how[1],
    )
  endforeach
endif

if get_option('systemd_unit_dir') != ''
  configure_file(
    input: 'systemd/kite.service.in',
    output: 'kite.service',
    configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
    install_dir: get_option('systemd_unit_dir'),
  )
endif
