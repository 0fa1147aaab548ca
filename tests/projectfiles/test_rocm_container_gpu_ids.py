import pytest

RUN = "docker run --device /dev/kfd image\n"


def test_shell_commands(project):
    project.write(
        {
            "ci.sh": r"""
                [ -e /dev/kfd ] && ls -l /dev/kfd
                # docker run --device /dev/kfd image
                echo "try: docker run --device /dev/kfd image"
                cat <<EOF
                don't forget: docker run --device /dev/kfd image
                EOF
                sudo docker run --rm \
                  --device=/dev/kfd image; docker run -v /opt/amdgpu:/opt/amdgpu other
                docker run --device "/dev/kfd" \
                  -v /opt/amdgpu:/opt/amdgpu:ro image
                MOUNTS="-v /opt/amdgpu/share/libdrm:/opt/amdgpu/share/libdrm"
                podman run --device /dev/kfd $MOUNTS image
                id=$(podman run -d --device /dev/kfd -v /opt/amdgpu-tools:/tools image)
                # accel-lint: ignore[rocm-container-gpu-ids]
                docker run \
                  --device /dev/kfd image
                """
        }
    )
    assert project.found() == [("ci.sh", 7, "ACC601"), ("ci.sh", 13, "ACC601")]


def test_options_that_are_collected_first(project):
    options = "GPU=(\n  --device /dev/kfd  # compute\n)\n"
    project.write(
        {"a.sh": options + 'docker run "${GPU[@]}" image', "b.sh": options + "GPU+=(-v /opt/amdgpu:/opt/amdgpu)"}
    )
    assert project.found() == [("a.sh", 1, "ACC601")]


def test_script_without_a_suffix(project):
    assert project.write({"ci": b"#!/usr/bin/env bash\r\n" + RUN.encode()}).found() == [("ci", 2, "ACC601")]


def test_workflow(project):
    project.check(
        {
            ".github/workflows/ci.yml": """
                jobs:
                  bare:
                    container:
                      options: >-  # ACC601
                        --ipc host
                        --device /dev/kfd
                  mounted:
                    container:
                      options: --device /dev/kfd
                      volumes: ["/opt/amdgpu:/opt/amdgpu:ro"]
                  steps:
                    steps:
                      - name: Pass --device /dev/kfd
                        run: |
                          echo "é"
                          docker run --device=/dev/kfd ${{ env.IMAGE }}  # ACC601
                          docker run --device=/dev/kfd -v /opt/amdgpu:/opt/amdgpu image
                          docker run --device=/dev/kfd image  # accel-lint: ignore[ACC601]
                      - run: docker run --device /dev/kfd image  # ACC601
                """
        }
    )


def test_compose_services_are_judged_one_by_one(project):
    project.check(
        {
            "compose.yaml": """
                x-gpu: &gpu
                  devices: [/dev/kfd]
                services:
                  bare:
                    devices:
                      - /dev/kfd:/dev/kfd  # ACC601
                      - /dev/dri
                  mounted:
                    <<: *gpu
                    volumes:
                      - type: bind
                        source: /opt/amdgpu
                        target: /opt/amdgpu
                """
        }
    )


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"docker/Dockerfile.rocm": "COPY amdgpu.ids /opt/amdgpu/share/libdrm/"}, 0),
        ({"rocm.Dockerfile": "RUN apt-get install -y libdrm-amdgpu-common"}, 0),
        ({"Dockerfile": "RUN bash ./drm.sh", "common/drm.sh": "curl -O $URL/amdgpu.ids"}, 0),
        ({"Dockerfile": "FROM base\n# TODO: amdgpu.ids\nRUN apt-get install libdrm-amdgpu1"}, 1),
    ],
)
def test_dockerfile_that_installs_the_ids(project, files, count):
    assert len(project.write({"ci.sh": RUN, **files}).found("ci.sh")) == count


def test_malformed_workflow_is_one_finding_and_a_template_is_none(project):
    project.write(
        {"docker-compose.yml": "services:\n  a: [\n  b: 1\n", "chart/pod.yaml": "{{- if x }}\n- /dev/kfd: {{"}
    )
    (finding,) = project.lint()
    assert finding.code == "ACC001"
    assert "not valid YAML" in finding.message
