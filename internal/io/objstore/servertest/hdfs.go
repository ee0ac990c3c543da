package servertest

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

//go:embed MiniCluster.java
var miniCluster []byte

// A Cluster is an HDFS name service with an active NameNode, a standby and a DataNode.
type Cluster struct {
	Server
	folder   string
	commands io.Writer
}

// HDFS starts Hadoop's mini-cluster, from the jars in the folder ARROWSTREAM_HADOOP_JARS.
// The first NameNode that a client asks is the standby.
func HDFS(t testing.TB) Cluster {
	jars := os.Getenv("ARROWSTREAM_HADOOP_JARS")
	if jars == "" {
		t.Fatal("ARROWSTREAM_HADOOP_JARS is not set; .ci/run installs the jars and sets it")
	}
	folder := t.TempDir()
	check(t, os.WriteFile(filepath.Join(folder, "MiniCluster.java"), miniCluster, 0o666))
	command := exec.Command("java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true",
		"-Djava.io.tmpdir="+folder, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "--add-opens=java.base/java.lang=ALL-UNNAMED",
		"-cp", filepath.Join(jars, "*"), "MiniCluster.java")
	command.Dir = folder
	command.Env = append(os.Environ(), "HADOOP_USER_NAME="+Account)
	commands, err := command.StdinPipe()
	check(t, err)
	start(t, command, func() bool { return exists(filepath.Join(folder, "hdfs-site.xml")) })
	env := func(string) []string {
		return []string{"HADOOP_CONF_DIR=" + folder, "HADOOP_USER_NAME=" + Account, "WEBHDFS_DELEGATION_TOKEN="}
	}
	return Cluster{Server{Address: "hdfs://" + bucket, env: env}, folder, commands}
}

// FailOver returns once the standby has taken the place of the active NameNode.
func (c Cluster) FailOver(t testing.TB) {
	done := filepath.Join(c.folder, rand.Text())
	_, err := fmt.Fprintln(c.commands, done)
	check(t, err)
	for deadline := time.Now().Add(startTimeout); !exists(done); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the NameNodes did not change roles")
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
