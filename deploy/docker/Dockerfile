# After `make package`: docker build -f deploy/docker/Dockerfile -t lakepipe dist
FROM debian:12-slim
ADD lakepipe-*-linux-x86_64.tar.gz /opt/
RUN ln -s /opt/lakepipe-*/bin/lakepipe /usr/local/bin/lakepipe && install -d -o 10001 -g 10001 -m 700 /data
USER 10001:10001
VOLUME /data
ENV LAKEPIPE_DATA_DIR=/data LAKEPIPE_HTTP=0.0.0.0:8640 LAKEPIPE_SPARK_CONNECT=0.0.0.0:15002
EXPOSE 8640 15002
ENTRYPOINT ["lakepipe"]
CMD ["serve"]
