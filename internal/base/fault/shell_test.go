package fault

import "testing"

func TestShellWord(t *testing.T) {
	for path, want := range map[string]string{
		"s3://bucket/a-b": "s3://bucket/a-b", "my ck": "'my ck'", "it's $HOME": `'it'\''s $HOME'`, "-ck": "./-ck", "~": "'~'",
	} {
		if got := ShellWord(path); got != want {
			t.Errorf("%s is spelled %s, want %s", path, got, want)
		}
	}
}
