# What an installation has beside the programs and the library.
share = get_option('datadir')

custom_target(
  output: 'man1',
  command: [executable('manual', '../src/cli/manual.c', data['manual'], dependencies: cli), '@OUTPUT@'],
  install: true,
  install_dir: get_option('mandir'),
)
foreach program : ['paddockd', 'paddock-guest']
  install_symlink(program + '.1', pointing_to: 'paddock.1', install_dir: get_option('mandir') / 'man1')
endforeach

foreach script, place : {
  'bash_completion.bash': 'bash-completion/completions/paddock',
  'fish_completion.fish': 'fish/vendor_completions.d/paddock.fish',
  'zsh_completion.zsh': 'zsh/site-functions/_paddock',
}
  install_data('../data' / script, rename: place, install_dir: share)
endforeach

install_data('../LICENSE', '../README.md', install_dir: share / 'doc/paddock')
install_subdir('../docs', install_dir: share / 'doc/paddock')

configure_file(
  input: 'paddock.service',
  output: 'paddock.service',
  configuration: {'PROGRAMS': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
